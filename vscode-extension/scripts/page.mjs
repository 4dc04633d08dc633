// Writes the README that goes into the package. An editor's extension page shows pictures only from
// the web and follows no relative link, so the pictures are left out and such links become text.
import fs from "node:fs";

const page = fs
  .readFileSync("README.md", "utf8")
  .split("\n\n")
  .filter((block) => !block.includes("!["))
  .join("\n\n")
  .replace(/\[([^\]]+)\]\((?!https:)[^)]*\)/g, "$1");
fs.writeFileSync("dist/README.md", page);
