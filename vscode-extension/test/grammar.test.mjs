// The grammars, run by the same TextMate engine that VS Code uses.
import assert from "node:assert/strict";
import fs from "node:fs";
import { createRequire } from "node:module";
import { test } from "node:test";
import oniguruma from "vscode-oniguruma";
import textmate from "vscode-textmate";

const require = createRequire(import.meta.url);
await oniguruma.loadWASM(fs.readFileSync(require.resolve("vscode-oniguruma/release/onig.wasm")));
const registry = new textmate.Registry({ onigLib: Promise.resolve(oniguruma) });
const load = (name) => registry.addGrammar(require(`../syntaxes/${name}.tmLanguage.json`));

// The scope that themes colour like the server's token for an op, so that nothing flickers.
const OP = "entity.name.function.preprocessor";

// A grammar, a line, and the scope that each of some tokens must start with.
const CASES = [
  [
    "mlir",
    "%v = memref.load %tile[%r#1, %0] : memref<32x?xbf16, #lds>",
    {
      "%v": "variable",
      "memref.load": OP,
      "%r#1": "variable",
      memref: "support.type",
      "32x?x": "constant.numeric",
      bf16: "support.type",
      "#lds": "variable.other.constant",
    },
  ],
  [
    "mlir",
    '"gpu.barrier"() {llvm.align = 16 : i64, note = "a // b"} // why',
    {
      '"gpu.barrier"': OP,
      "llvm.align": "variable.other.property",
      16: "constant.numeric",
      "a // b": "string",
      " why": "comment",
    },
  ],
  [
    "mlir",
    '^bb1(%p: !llvm.ptr<3>): call @"é 😋"(%p) : () -> vector<[4]xf8E4M3FN>',
    {
      "^bb1": "entity.name.label",
      "!llvm.ptr": "support.type",
      '@"é 😋"': "entity.name.function",
      "[4]x": "constant.numeric",
      f8E4M3FN: "support.type",
    },
  ],
  [
    "mlir",
    "dense<[0x7F80, -1.5e-3]> : tensor<0xf32> // ldsx: target=gfx950",
    {
      "0x7F80": "constant.numeric",
      "-1.5e-3": "constant.numeric",
      f32: "support.type",
      "ldsx:": "keyword",
    },
  ],
  [
    "llvm",
    "  %5 = load float, ptr addrspace(3) @tile, align 4 ; why",
    {
      "%5": "variable",
      load: "keyword.control",
      ptr: "support.type",
      "@tile": "entity.name.function",
      "; why": "comment",
    },
  ],
  [
    "isa",
    "\tds_read_b128 v[0:3], v4 offset:16 ; why",
    {
      ds_read_b128: "entity.name.function",
      "v[0:3]": "variable",
      16: "constant.numeric",
      "; why": "comment",
    },
  ],
];

for (const [name, line, expected] of CASES) {
  test(`${name}: ${line.trim()}`, async () => {
    const { tokens } = (await load(name)).tokenizeLine(line, textmate.INITIAL);
    const scopes = new Map(
      tokens.map((token) => [line.slice(token.startIndex, token.endIndex), token.scopes.at(-1)]),
    );
    for (const [text, scope] of Object.entries(expected)) {
      assert.ok(
        scopes.get(text)?.startsWith(scope),
        `${text} is ${scopes.get(text)}, not ${scope}`,
      );
    }
  });
}

test("an unclosed string ends with its line", async () => {
  const { ruleStack } = (await load("mlir")).tokenizeLine('a = "b', textmate.INITIAL);
  assert.equal(ruleStack.depth, 1);
});
