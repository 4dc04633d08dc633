// The folder that the editor opens. Each program in it notes that it ran, in `home`/ran.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import process from "node:process";
import { findProgram, ROOT, TRITON_PYTHON, write } from "./launch.mjs";

const MARKUP = `@"<b>tile" = internal addrspace(3) global [64 x float] poison, align 4
define amdgpu_kernel void @"<img src=x>[a](command:b)"(ptr addrspace(1) %out) {
  %v = load float, ptr addrspace(3) @"<b>tile", align 4
  store float %v, ptr addrspace(1) %out, align 4
  ret void
}
`;

const ASSEMBLY = `\t.amdgcn_target "amdgcn-amd-amdhsa--gfx942"
; ldsx: block=64 dynamic=256
k:
\tv_lshlrev_b32_e32 v1, 2, v0
\tds_write_b32 v1, v0
\tds_read_b32 v2, v1
\ts_waitcnt lgkmcnt(1)
\tv_add_u32_e32 v2, v2, v2
\ts_endpgm
`;

const dump = (pass, body) => `// -----// IR Dump After ${pass} //----- //
func.func @f(%x: i32) -> i32 {
${body}
}

`;
const PASS_LOG =
  dump(
    "Inliner (inline)",
    "  %a = arith.muli %x, %x : i32\n  %b = arith.muli %x, %x : i32\n  return %b : i32",
  ) + dump("CSE (cse)", "  %a = arith.muli %x, %x : i32\n  return %a : i32");

export class Workspace {
  constructor(home) {
    this.home = home;
    this.folder = `${home}/kernels`;
    this.server = findProgram("ldsx-lsp", "LDSX_LSP");
    for (const name of ["pipeline.mlir", "transpose.mlir"]) {
      write(
        `${this.folder}/${name}`,
        fs.readFileSync(path.join(ROOT, "../examples", name), "utf8"),
      );
    }
    for (const name of ["stage.py", "tile.hip"])
      fs.copyFileSync(path.join(ROOT, "../tests/lsp/sources", name), `${this.folder}/${name}`);
    write(`${this.folder}/plain.py`, "import os\n");
    write(`${this.folder}/waits.s`, ASSEMBLY);
    write(`${this.folder}/markup.ll`, MARKUP);
    write(`${this.folder}/dumps.log`, PASS_LOG);
    for (const name of [".tools", ".venv/bin", ".other/bin"]) {
      this.program(`${name}/ldsx-lsp`, `exec "${this.server}" "$@"`);
    }
    this.program(".tools/opt", "exit 1");
    this.program(".tools/slow-link", "exec sleep 120");
    fs.mkdirSync(`${home}/ran`);
  }

  program(name, script) {
    const note = `echo $$ > "${this.home}/ran/${name.replaceAll("/", "-")}"`;
    write(`${this.folder}/${name}`, `#!/bin/sh\n${note}\n${script}\n`, 0o755);
  }

  /** The workspace's programs that have run. */
  ran() {
    return fs.readdirSync(`${this.home}/ran`);
  }

  pidOf(name) {
    return Number(fs.readFileSync(`${this.home}/ran/${name.replaceAll("/", "-")}`, "utf8"));
  }

  /** As the user would in a terminal, with a Python that has Triton. */
  runScript(name) {
    const env = { ...process.env, TRITON_CACHE_DIR: `${this.home}/.triton/cache` };
    execFileSync(TRITON_PYTHON, [`${this.folder}/${name}`], { env });
  }

  putServerOnPath() {
    fs.mkdirSync(`${this.home}/bin`);
    fs.symlinkSync(this.server, `${this.home}/bin/ldsx-lsp`);
  }

  /** As a generator or `git checkout` does: another file takes its name. */
  replace(name, change) {
    const file = `${this.folder}/${name}`;
    write(`${file}.new`, change(fs.readFileSync(file, "utf8")));
    fs.renameSync(`${file}.new`, file);
  }

  setSettings(settings) {
    write(`${this.folder}/.vscode/settings.json`, settings);
  }

  /** The line and column, from 1, where `text` first is in a file. */
  find(file, text) {
    const lines = fs.readFileSync(`${this.folder}/${file}`, "utf8").split("\n");
    const index = lines.findIndex((line) => line.includes(text));
    if (index < 0) throw new Error(`${file} has no "${text}".`);
    return [index + 1, lines[index].indexOf(text) + 1];
  }
}
