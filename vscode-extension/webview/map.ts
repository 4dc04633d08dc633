/** The map panel's page. Text from IR enters it only as text nodes, or inside the server's SVG. */

import type { FromPage, ToPage } from "../src/panelMessages";
import type { Finding, MapResult } from "../src/protocol";

/** The width of a column in the server's pictures, and of their two margins, in pixels. */
const CELL = 7.25;
const MARGINS = 24;
const MIN_COLUMNS = 48;
const MAX_COLUMNS = 140;

const host = acquireVsCodeApi();
const send = (message: FromPage) => host.postMessage(message);

function element(tag: string, className: string, ...children: (Node | string)[]): HTMLElement {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function section(name: string, title: string, content: Node): HTMLElement {
  return element("section", name, element("h2", "", title), content);
}

function picture(name: string, title: string, svg: string | null): HTMLElement[] {
  if (svg === null) return [];
  const drawing = new DOMParser().parseFromString(svg, "image/svg+xml").documentElement;
  return [section(name, title, drawing)];
}

function findingRow(finding: Finding, cursorLine: number | null): HTMLElement {
  const row = element(
    "button",
    `finding ${finding.severity}`,
    element("span", "code", `${finding.severity}: ${finding.code}`),
    element("span", "line", `line ${finding.line}`),
    element("span", "message", finding.message),
  );
  row.dataset.line = String(finding.line);
  row.classList.toggle("current", finding.line === cursorLine);
  return row;
}

function content({ status, pictures, findings, line }: MapResult, file: string): HTMLElement[] {
  const kernel = element("button", "kernel", `@${status.kernel}`);
  kernel.dataset.line = String(status.range.start.line + 1);
  const place = element("span", "place", line === null ? file : `${file}:${line}`);
  const rows = element("div", "", ...findings.map((finding) => findingRow(finding, line)));
  return [
    element("header", "", kernel, place),
    ...picture("map", "Map", pictures.map),
    ...picture("banks", "Banks", pictures.banks),
    ...picture("timeline", "Timeline", pictures.timeline),
    ...(findings.length > 0 ? [section("findings", "Findings", rows)] : []),
  ];
}

window.addEventListener("message", ({ data }: MessageEvent<ToPage>) => {
  const parts =
    "map" in data ? content(data.map, data.file) : [element("p", "notice", data.notice)];
  document.body.replaceChildren(...parts);
});

document.addEventListener("click", ({ target }) => {
  const line = (target as Element).closest("[data-line]")?.getAttribute("data-line");
  if (line) send({ line: Number(line) });
});

let sentColumns = 0;
new ResizeObserver(() => {
  const room = Math.floor((document.body.clientWidth - MARGINS) / CELL);
  const columns = Math.min(Math.max(room, MIN_COLUMNS), MAX_COLUMNS);
  if (columns !== sentColumns) send({ columns: (sentColumns = columns) });
}).observe(document.body);
