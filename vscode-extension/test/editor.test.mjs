// One sitting in a real editor. Each step starts where the one before it ended.
import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import process from "node:process";
import { after, before, test } from "node:test";
import { launch, ROOT, write } from "./launch.mjs";
import { eventually, Workbench } from "./workbench.mjs";
import { Workspace } from "./workspace.mjs";

const FAILURE = `${ROOT}/build/failure`;
const home = fs.mkdtempSync(`${os.tmpdir()}/ldsx-`);
let workspace, page, close, ui;
let failed = false;

for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => process.exit(1));

const programs = () => ({
  "ldsx.serverPath": `${workspace.folder}/.tools/ldsx-lsp`,
  "ldsx.opt": `${workspace.folder}/.tools/opt`,
});
const setOwnSettings = (settings) => write(`${home}/data/Machine/settings.json`, settings);

before(async () => {
  fs.rmSync(FAILURE, { recursive: true, force: true });
  workspace = new Workspace(home);
  workspace.setSettings(programs());
  ({ page, close } = await launch(home, workspace.folder, "plain.py"));
  ui = new Workbench(page);
});

after(async () => {
  await close?.();
  fs.rmSync(home, { recursive: true, force: true, maxRetries: 5 });
});

function step(name, body) {
  test(name, async (context) => {
    if (failed) return context.skip("an earlier step failed");
    try {
      await body();
      assert.deepEqual(await ui.errors(), [], "an error is left on the screen");
    } catch (error) {
      failed = true;
      await page.screenshot({ path: `${FAILURE}/screen.png` });
      fs.cpSync(`${home}/data/logs`, `${FAILURE}/logs`, { recursive: true });
      throw error;
    }
  });
}

const squiggle = (severity) => ui.editor.locator(`.squiggly-${severity}`).first();
const panelTab = (name) => ui.panel.locator(".tab", { hasText: name });
const clearToasts = () => ui.command("Notifications: Clear All Notifications");

step("a Python file with no kernel does not even look for the server", async () => {
  await ui.tab("plain.py").waitFor();
  const logs = () => fs.readdirSync(`${home}/data/logs`, { recursive: true });
  const log = await eventually(
    () => logs().find((it) => it.endsWith("/ldsx.log")) ?? assert.fail(),
  );
  assert.equal(fs.readFileSync(`${home}/data/logs/${log}`, "utf8"), "");
  await ui.command("View: Close Editor");
});

step("with no server, one message gives the install command", async () => {
  await ui.open("pipeline.mlir");
  const toast = ui.toast(/ldsx-lsp was not found.*uv tool install \./);
  await toast.waitFor();
  await ui.status.getByText("ldsx").waitFor();
  assert.equal(await ui.toast(/ldsx/).count(), 1);
  workspace.putServerOnPath();
  await toast.getByRole("button", { name: "Try Again" }).click();
  await toast.waitFor({ state: "detached" });
});

step("the installed extension's page has no picture that the editor cannot load", () => {
  const [installed] = fs.readdirSync(`${home}/extensions`).filter((it) => it.startsWith("ldsx."));
  const text = fs.readFileSync(`${home}/extensions/${installed}/readme.md`, "utf8");
  assert.match(text, /Step through passes/);
  assert.doesNotMatch(text, /\]\(/);
});

step("untrusted: findings appear, Run is refused, and no program of the folder runs", async () => {
  await squiggle("error").waitFor({ state: "attached" });
  await ui.lens("Run").click();
  await ui.toast("does not run kernels in an untrusted workspace").waitFor();
  await clearToasts();
  await ui.lens("Step through passes").click();
  await ui.passes
    .getByText(/\d+ instructions/)
    .first()
    .waitFor();
  await ui.command("ldsx: Stop Stepping");
  await ui.tab("pipeline.mlir").waitFor();
  await ui.open("tile.hip");
  await ui.lens("not trusted").waitFor();
  await ui.command("View: Close Editor");
  await ui.open("pipeline.mlir");
  assert.deepEqual(workspace.ran(), []);
});

step(
  "trusted: the server comes from the user's setting or Python, never the folder's",
  async () => {
    await ui.command("ldsx: Run Kernel");
    await ui.toast("untrusted").getByRole("button", { name: "Manage Workspace Trust" }).click();
    await page
      .getByRole("button", { name: /^Trust\b/ })
      .first()
      .click();
    await page.locator(".workspace-trust-editor.trusted").waitFor();
    await page.getByRole("button", { name: /^Close Modal/ }).click();
    await eventually(() => workspace.pidOf(".venv/bin/ldsx-lsp"));
    await squiggle("error").waitFor({ state: "attached" });
    const tools = () => workspace.ran().filter((name) => name.startsWith(".tools"));
    assert.deepEqual(tools(), []);
    setOwnSettings(programs());
    await eventually(() => assert.deepEqual(tools(), [".tools-ldsx-lsp", ".tools-opt"]));
    const before = workspace.pidOf(".venv/bin/ldsx-lsp");
    setOwnSettings({});
    await eventually(() => assert.notEqual(workspace.pidOf(".venv/bin/ldsx-lsp"), before));
    await ui.command("Select the Other Interpreter");
    await eventually(() => workspace.pidOf(".other/bin/ldsx-lsp"));
    await ui.command("View: Toggle Primary Side Bar Visibility");
    await clearToasts();
  },
);

step("Run refuses a kernel with errors until told otherwise", async () => {
  await ui.lens("Run").click();
  await page.getByRole("button", { name: "Run Anyway" }).click();
  await ui.toast("nothing was timed").waitFor();
  await clearToasts();
});

step("a hover shows the map as a picture", async () => {
  await ui.status.getByText("gfx942 · 3,072 / 65,536 B · faulty").waitFor();
  await squiggle("error").waitFor({ state: "attached" });
  const [line, column] = workspace.find("pipeline.mlir", "%stages:");
  await ui.goTo(line, column + 1);
  const pictures = new Set();
  await ui.screenshots("hover", () =>
    eventually(async () => {
      const image = (await ui.hover("LDS buffer")).locator("img").first();
      const [width, source] = await image.evaluate((it) => [it.naturalWidth, it.src]);
      assert.ok(width > 0);
      assert.ok(!pictures.has(source), "the picture has not followed the theme");
      pictures.add(source);
    }),
  );
  await page.keyboard.press("Escape");
});

step("the panel follows the cursor, and a click goes to the source", async () => {
  await ui.lens("Map").click();
  await ui.panel.locator(".map svg", { hasText: "stages" }).waitFor();
  await ui.panel.locator(".timeline svg").waitFor();
  const [declaration] = workspace.find("pipeline.mlir", "%stages:");
  const [load] = workspace.find("pipeline.mlir", "%v = memref.load");
  const [store] = workspace.find("pipeline.mlir", "memref.store %total");
  await panelTab("Banks").click();
  await ui.command("View: Focus First Editor Group");
  await ui.goTo(store, 8);
  await ui.panel.locator(".banks svg", { hasText: `line ${store}` }).waitFor();
  await ui.panel.locator(`.map [data-line="${declaration}"]`).first().click();
  await ui.cursorOn(declaration);
  await panelTab("Findings").click();
  await ui.panel.locator(".finding", { hasText: "missing-wait" }).click();
  await ui.cursorOn(load);
  await ui.panel.getByText(`pipeline.mlir:${load}`).waitFor();
  await panelTab("Timeline").click();
  await ui.command("View: Focus First Editor Group");
  await ui.screenshots("map");
});

step("a quick fix clears the error, in the editor and in the panel", async () => {
  await ui.panel.locator(".timeline svg", { hasText: "missing-wait" }).waitFor();
  await ui.command("Quick Fix...");
  await page
    .locator(".action-widget .monaco-list-row.focused", { hasText: /wait|load/i })
    .waitFor();
  await page.keyboard.press("Enter");
  await ui.editor.locator(".view-line", { hasText: /memory_counter_wait\sload\(1\)/ }).waitFor();
  await squiggle("error").waitFor({ state: "detached" });
  await ui.panel.locator(".timeline svg", { hasNotText: "missing-wait" }).waitFor();
  await ui.status.getByText(/tested|proved/).waitFor();
  await ui.editor.locator(".codelens-decoration", { hasText: /tested|proved/ }).waitFor();
});

step("markup in a name stays text", async () => {
  await ui.open("markup.ll");
  await ui.panel.locator(".map svg", { hasText: "<img src=x>" }).waitFor();
  await panelTab("Findings").click();
  await ui.panel.locator(".finding", { hasText: "@<b>tile" }).waitFor();
  assert.equal(await ui.panel.locator("img, a, b").count(), 0);
  const policy = ui.panel.locator('meta[http-equiv="Content-Security-Policy"]');
  assert.match(await policy.getAttribute("content"), /^default-src 'none'(?!.*unsafe)/);
  await panelTab("Banks").click();
  await ui.command("View: Focus First Editor Group");
  await ui.command("View: Close Editor");
});

step("the status item changes the target", async () => {
  await ui.open("transpose.mlir");
  await ui.status.getByText("gfx942 (assumed) · 4,096 / 65,536 B").click();
  await ui.pick("gfx950");
  await ui.status.getByText("gfx950 · 4,096 / 163,840 B").waitFor();
  await ui.panel.locator(".map svg", { hasText: "163,840" }).waitFor();
  setOwnSettings({ "ldsx.target": "gfx90a" });
  workspace.setSettings({});
  await ui.status.getByText("gfx90a").click();
  await ui.pick("Automatic");
  await ui.status.getByText("gfx942").waitFor();
  setOwnSettings({});
  await ui.goTo(...workspace.find("transpose.mlir", "memref.load %tile"));
  await ui.panel.locator(".banks svg", { hasText: "32-way" }).waitFor();
  await ui.editor.locator(".view-line", { hasText: "32-way" }).waitFor();
  await ui.screenshots("banks");
});

step("the map never covers the text that it follows", async () => {
  await ui.command("View: Join All Editor Groups");
  await ui.open("transpose.mlir");
  await ui.command("ldsx: Show LDS Map");
  await ui.panel.locator(".banks svg", { hasText: "32-way" }).waitFor();
  await ui.tab("transpose.mlir").waitFor();
  await ui.command("View: Focus First Editor Group");
  await ui.command("View: Close Editors in Other Groups");
});

const cursorIsOn = (pattern) =>
  eventually(async () => assert.match(await ui.cursorText(), pattern));

step("a step opens as a diff, with the selected op followed and hovers working", async () => {
  const line = await ui.cursorLine();
  await ui.command("ldsx: Step Through Passes");
  await ui.passes.getByText(`Following memref.load (line ${line})`).waitFor();
  for (const pass of ["rocdl-attach-target", "convert-scf-to-cf"]) {
    await page.keyboard.press("Alt+n");
    await ui.tab(pass).waitFor();
  }
  await ui.editor
    .locator(".monaco-diff-editor .line-insert")
    .first()
    .waitFor({ state: "attached" });
  await cursorIsOn(/memref\.load .*32x32xf32/);
  await ui.passes
    .getByRole("treeitem", { name: /convert-scf-to-cf/ })
    .getByText(/\+\d+ −2/)
    .waitFor();
  await ui.screenshots("passes");
  await page.keyboard.press("Alt+n");
  await ui.tab("convert-gpu-to-rocdl").waitFor();
  await cursorIsOn(/llvm\.load .*ptr<3>/);
  await page.keyboard.press("Alt+p");
  await ui.tab("convert-scf-to-cf").waitFor();
  await cursorIsOn(/memref\.load .*32x32xf32/);
  await ui.hover("LDS load");
  await page.keyboard.press("Escape");
});

step("run-until stops at the ISA's LDS read, which leads back to the source", async () => {
  await page.keyboard.press("Alt+u");
  await ui.pick("appears:OP");
  await page.locator(".quick-input-title", { hasText: "Run passes until" }).waitFor();
  await page.keyboard.type("ds_read*\n");
  await ui.passes.getByText(/Stopped at ISA/).waitFor();
  await ui.command("ldsx: Go to This Op in the Source");
  await ui.tab("transpose.mlir").waitFor();
  await ui.cursorOn(workspace.find("transpose.mlir", "memref.load %tile")[0]);
});

step("a notification makes no link of the text in it", async () => {
  await page.keyboard.press("Alt+u");
  await ui.pick("appears:OP");
  await page.locator(".quick-input-title", { hasText: "Run passes until" }).waitFor();
  await page.keyboard.type("[a](command:b)\n");
  const message = ui.toast("No later step").locator(".notification-list-item-message");
  assert.match(await message.innerText(), /command:b/);
  await clearToasts();
});

const stepText = (pattern) => ui.editor.locator(".view-line", { hasText: pattern }).first();
const load = () => workspace.find("transpose.mlir", "memref.load %tile")[0];

step("the ISA step opens on the followed op's LDS instruction", async () => {
  await ui.passes.getByRole("treeitem", { name: /^ISA/ }).click();
  await ui.tab("ISA").waitFor();
  await cursorIsOn(/ds_read/);
});

step("LLVM's passes unfold, the list narrows to LDS, and a hover blames", async () => {
  await ui.passes.getByRole("treeitem", { name: "LLVM's passes" }).click();
  await ui.passes.getByRole("treeitem", { name: /slsr/ }).waitFor();
  await ui.command("ldsx: Show Only Passes That Touch LDS");
  await ui.passes.getByRole("treeitem", { name: /slsr/ }).waitFor({ state: "detached" });
  await ui.passes.getByRole("treeitem", { name: /si-insert-waitcnts/ }).click();
  await ui.tab("si-insert-waitcnts").waitFor();
  await cursorIsOn(/DS_READ/);
  await ui.screenshots("llvm");
  await ui.command("ldsx: Show All Passes");
  await ui.passes.getByRole("treeitem", { name: /convert-scf-to-cf/ }).click();
  await ui.tab("convert-scf-to-cf").waitFor();
  await ui.command("View: Focus First Editor Group");
  await ui.hover("amdgpu-lower-module-lds");
  await page.keyboard.press("Escape");
  await ui.command("ldsx: Unfold or Fold LLVM's Passes");
  await ui.passes.getByRole("treeitem", { name: /slsr/ }).waitFor({ state: "detached" });
});

step("an edit to the source restarts the steps at the same step and op", async () => {
  await ui.passes.getByRole("treeitem", { name: /convert-gpu-to-rocdl/ }).click();
  await ui.tab("convert-gpu-to-rocdl").waitFor();
  await ui.open("transpose.mlir");
  await ui.goTo(load(), 9);
  await ui.command("Quick Fix...");
  await page.locator(".action-widget .monaco-list-row.focused", { hasText: /pad/i }).waitFor();
  await page.keyboard.press("Enter");
  await stepText("32x33xf32").waitFor();
  await ui.command("File: Save");
  await page.keyboard.press("Alt+p");
  await ui.tab("convert-scf-to-cf").waitFor();
  await cursorIsOn(/memref\.load .*32x33xf32/);
  assert.equal(await ui.editor.locator(".squiggly-warning").count(), 0);
});

step("a closed source that is replaced on disk does too", async () => {
  await ui.open("transpose.mlir");
  await ui.command("View: Close Editor");
  await ui.passes.getByRole("treeitem", { name: /convert-scf-to-cf/ }).click();
  await ui.tab("convert-scf-to-cf").waitFor();
  workspace.replace("transpose.mlir", (text) => `//\n//\n//\n${text.replaceAll("x33x", "x35x")}`);
  await cursorIsOn(/memref\.load .*32x35xf32/);
  await ui.passes.getByText(`Following memref.load (line ${load()})`).waitFor();
});

step("a source that is gone leaves no step, and its steps come back with it", async () => {
  const file = `${workspace.folder}/transpose.mlir`;
  fs.renameSync(file, `${file}.away`);
  await ui.passes.getByText("transpose.mlir is gone").waitFor();
  await ui.tab("convert-scf-to-cf").waitFor({ state: "detached" });
  fs.renameSync(`${file}.away`, file);
  await ui.passes.getByText(`Following memref.load (line ${load()})`).waitFor();
  await page.keyboard.press("Alt+n");
  await ui.tab("convert-gpu-to-rocdl").waitFor();
  await cursorIsOn(/llvm\.load .*ptr<3>/);
  await ui.command("ldsx: Go to This Op in the Source");
  await ui.tab("transpose.mlir").waitFor();
  await ui.cursorOn(load());
});

step("new settings restart the steps, and a pass that fails says why", async () => {
  workspace.setSettings({ "ldsx.pipeline": "convert-scf-to-cf,no-such-pass" });
  await ui.passes.getByText(/no-such-pass failed: /).waitFor();
  await ui.passes.getByRole("treeitem", { name: /no-such-pass/, selected: true }).waitFor();
  workspace.setSettings({});
  await ui.passes.getByRole("treeitem", { name: /convert-gpu-to-rocdl/, selected: true }).waitFor();
});

step("a pass log opens the same way", async () => {
  await ui.command("View: Show Explorer");
  await page.getByRole("treeitem", { name: "dumps.log" }).click({ button: "right" });
  await eventually(async () => {
    // A menu ignores clicks for a moment after it opens.
    const item = page.getByRole("menuitem", { name: "Open Pass Log" });
    await item.click();
    await item.waitFor({ state: "hidden", timeout: 1000 });
  });
  await ui.passes.getByRole("treeitem", { name: /cse/ }).getByText("−1").click();
  await ui.tab("cse").waitFor();
  await ui.editor
    .locator(".monaco-diff-editor .line-delete")
    .first()
    .waitFor({ state: "attached" });
  workspace.replace("dumps.log", (text) => text.replaceAll("arith.muli", "arith.xori"));
  await stepText("arith.xori").waitFor();
  await ui.command("ldsx: Stop Stepping");
  await ui.tab("cse").waitFor({ state: "detached" });
});

step("HIP has findings, a hover and the map, and is compiled again on save", async () => {
  await ui.command("View: Toggle Primary Side Bar Visibility");
  await ui.open("tile.hip");
  await squiggle("warning").waitFor({ state: "attached" });
  await ui.lens("Map").click();
  await ui.command("View: Focus First Editor Group");
  await ui.goTo(...workspace.find("tile.hip", "tile[t][3]"));
  await ui.panel.locator(".banks svg", { hasText: "32-way" }).waitFor();
  await ui.screenshots("hip");
  await ui.hover("LDS read");
  await page.keyboard.press("Escape");
  await ui.command("Quick Fix...");
  await page.locator(".action-widget .monaco-list-row.focused", { hasText: "tile[" }).waitFor();
  await page.keyboard.press("Enter");
  await ui.lens("out of date").waitFor();
  await ui.command("File: Save");
  await ui.lens("8,448").waitFor();
  await squiggle("warning").waitFor({ state: "detached" });
});

step("Python shows its configs once the script has been run", async () => {
  await ui.open("stage.py");
  await ui.lens("LDS not checked").waitFor();
  workspace.runScript("stage.py");
  await ui.lens("2 configs").waitFor();
  await squiggle("error").waitFor({ state: "attached" });
  await ui.goTo(...workspace.find("stage.py", "tile, use"));
  await ui.panel.locator(".map svg", { hasText: "8,192 B" }).waitFor();
  await panelTab("Timeline").click();
  await ui.command("View: Focus First Editor Group");
  await ui.screenshots("triton");
  await ui.hover("LDS tensor");
  await page.keyboard.press("Escape");
  await ui.panel
    .locator("select")
    .selectOption({ label: await ui.panel.locator("option", { hasText: "1024" }).innerText() });
  await ui.panel.locator(".map svg", { hasText: "4,096 B" }).waitFor();
  await ui.command("View: Focus First Editor Group");
  await ui.command("View: Close Editors in Other Groups");
});

step("assembly has findings, and a hover on its waits", async () => {
  await ui.open("waits.s");
  await squiggle("error").waitFor({ state: "attached" });
  await ui.goTo(workspace.find("waits.s", "s_waitcnt")[0], 8);
  await ui.hover("lgkmcnt(1)");
  await page.keyboard.press("Escape");
});

step("Run says that there is no GPU", async () => {
  await ui.open("transpose.mlir");
  await ui.goTo(...workspace.find("transpose.mlir", "gpu.func"));
  await ui.lens("Run").click();
  await ui.toast("nothing was timed").getByRole("button", { name: "Show Report" }).waitFor();
  await ui.toast("nothing was timed").getByRole("button", { name: "Show Report" }).click();
  await page.locator(".part.panel .view-line", { hasText: "registers" }).last().waitFor();
});

step("Cancel ends a run that hangs", async () => {
  setOwnSettings({ "ldsx.via": `${workspace.folder}/.tools/slow-link`, "ldsx.target": "gfx950" });
  await ui.status.getByText("gfx950").waitFor();
  await ui.command("ldsx: Run Kernel with Arguments…");
  await page.locator(".quick-input-list", { hasText: "memref<?x?xf32>" }).waitFor();
  await ui.pick("Run");
  const pid = await eventually(() => workspace.pidOf(".tools/slow-link") || assert.fail());
  await ui.toast("Running @transpose").getByRole("button", { name: "Cancel" }).click();
  await eventually(() => assert.throws(() => process.kill(pid, 0), { code: "ESRCH" }));
});

step("a server that dies is replaced", async () => {
  const first = workspace.pidOf(".other/bin/ldsx-lsp");
  process.kill(first, "SIGKILL");
  await eventually(() => assert.notEqual(workspace.pidOf(".other/bin/ldsx-lsp"), first));
  await ui.open("pipeline.mlir");
  await ui.status.getByText("3,072 / 163,840 B").waitFor();
});
