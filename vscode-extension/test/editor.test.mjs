// One sitting in a real editor. Each step starts where the one before it ended.
import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import process from "node:process";
import { after, before, test } from "node:test";
import { launch, ROOT } from "./launch.mjs";
import { eventually, Workbench } from "./workbench.mjs";
import { Workspace } from "./workspace.mjs";

const FAILURE = `${ROOT}/build/failure`;
const home = fs.mkdtempSync(`${os.tmpdir()}/ldsx-`);
let workspace, page, close, ui;
let failed = false;

for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => process.exit(1));

before(async () => {
  fs.rmSync(FAILURE, { recursive: true, force: true });
  workspace = new Workspace(home);
  workspace.setSettings({
    "ldsx.serverPath": `${workspace.folder}/.tools/ldsx-lsp`,
    "ldsx.opt": `${workspace.folder}/.tools/opt`,
  });
  ({ page, close } = await launch(home, workspace.folder, "pipeline.mlir"));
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
    } catch (error) {
      failed = true;
      await page.screenshot({ path: `${FAILURE}/screen.png` });
      fs.cpSync(`${home}/data/logs`, `${FAILURE}/logs`, { recursive: true });
      throw error;
    }
  });
}

const squiggle = (severity) => ui.editor.locator(`.squiggly-${severity}`).first();
const clearToasts = () => ui.command("Notifications: Clear All Notifications");

step("with no server, one message gives the install command", async () => {
  const toast = ui.toast(/ldsx-lsp was not found.*uv tool install \./);
  await toast.waitFor();
  await ui.status.getByText("ldsx").waitFor();
  assert.equal(await ui.toast(/ldsx/).count(), 1);
  await page.screenshot({ path: `${ROOT}/build/screenshots/missing.png` });
  workspace.putServerOnPath();
  await toast.getByRole("button", { name: "Try Again" }).click();
});

step("untrusted: findings appear, Run is refused, and no program of the folder runs", async () => {
  await squiggle("error").waitFor({ state: "attached" });
  await ui.lens("Run").click();
  await ui.toast("does not run kernels in an untrusted workspace").waitFor();
  await ui.lens("Step through passes").click();
  await ui.passes
    .getByText(/\d+ instructions/)
    .first()
    .waitFor();
  await ui.command("ldsx: Stop Stepping");
  assert.deepEqual(workspace.ran(), []);
});

step("trusted: the server comes from the setting, then the active Python environment", async () => {
  await ui.toast("untrusted").getByRole("button", { name: "Manage Workspace Trust" }).click();
  await page
    .getByRole("button", { name: /^Trust\b/ })
    .first()
    .click();
  await eventually(() => assert.deepEqual(workspace.ran(), [".tools-ldsx-lsp", ".tools-opt"]));
  await page.locator(".workspace-trust-editor.trusted").waitFor();
  await ui.command("View: Close Editor");
  workspace.setSettings({});
  await eventually(() => workspace.pidOf(".venv/bin/ldsx-lsp"));
  await ui.command("Select the Other Interpreter");
  await eventually(() => workspace.pidOf(".other/bin/ldsx-lsp"));
  await ui.command("View: Toggle Primary Side Bar Visibility");
  await clearToasts();
});

step("a hover shows the map as a picture", async () => {
  await ui.status.getByText("gfx942 · 3,072 / 65,536 B").waitFor();
  await squiggle("error").waitFor({ state: "attached" });
  const [line, column] = workspace.find("pipeline.mlir", "%stages:");
  await ui.goTo(line, column + 1);
  const pictures = new Set();
  await ui.screenshots("hover", () =>
    eventually(async () => {
      const image = (await ui.hover("stages")).locator("img").first();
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
  await ui.goTo(store, 8);
  await ui.panel.locator(".banks svg", { hasText: `line ${store}` }).waitFor();
  await ui.panel.locator(`.map [data-line="${declaration}"]`).first().click();
  await ui.cursorOn(declaration);
  await ui.panel.locator(".finding", { hasText: "missing-wait" }).click();
  await ui.cursorOn(load);
  await ui.panel.locator(".banks svg", { hasText: `line ${load}` }).waitFor();
  await ui.panel.locator("header").scrollIntoViewIfNeeded();
  await ui.screenshots("map");
});

step("a quick fix clears the error, in the editor and in the panel", async () => {
  await ui.command("Quick Fix...");
  await page
    .locator(".action-widget .monaco-list-row.focused", { hasText: /wait|load/i })
    .waitFor();
  await page.keyboard.press("Enter");
  await ui.editor.locator(".view-line", { hasText: /memory_counter_wait\sload\(1\)/ }).waitFor();
  await squiggle("error").waitFor({ state: "detached" });
  await ui.panel.locator(".finding.error").waitFor({ state: "detached" });
});

step("markup in a name stays text", async () => {
  await ui.open("markup.mlir");
  await ui.panel.locator("header", { hasText: "<img src=x>" }).waitFor();
  assert.equal(await ui.panel.locator("img, a").count(), 0);
  const policy = ui.panel.locator('meta[http-equiv="Content-Security-Policy"]');
  assert.match(await policy.getAttribute("content"), /^default-src 'none'(?!.*unsafe)/);
  await ui.command("View: Close Editor");
});

step("the status item changes the target", async () => {
  await ui.open("transpose.mlir");
  await ui.status.getByText("gfx942 · 4,096 / 65,536 B").click();
  await ui.pick("gfx950");
  await ui.status.getByText("gfx950 · 4,096 / 163,840 B").waitFor();
  await ui.panel.locator(".map svg", { hasText: "163,840" }).waitFor();
  await ui.status.click();
  await ui.pick("Automatic");
  await ui.status.getByText("gfx942").waitFor();
  await ui.goTo(...workspace.find("transpose.mlir", "memref.load %tile"));
  await ui.panel.locator(".banks svg", { hasText: "32-way" }).waitFor();
  await ui.editor.locator(".view-line", { hasText: "32-way" }).waitFor();
  await ui.screenshots("banks");
  await ui.command("View: Close Editors in Other Groups");
});

const stepLine = async () => {
  const side = ui.editor.locator(".editor.modified");
  const top = await side
    .locator(".view-overlays > div:has(.current-line)")
    .evaluate((it) => it.style.top);
  return (
    await side
      .locator(`.view-line[style*="top:${top}"], .view-line[style*="top: ${top}"]`)
      .innerText()
  ).replaceAll("\u00a0", " ");
};

step("a step opens as a diff, with the selected op followed and hovers working", async () => {
  await ui.command("ldsx: Step Through Passes");
  await ui.passes.getByText(/Following %value = memref.load %tile/).waitFor();
  for (const pass of ["rocdl-attach-target", "convert-scf-to-cf"]) {
    await page.keyboard.press("Alt+n");
    await ui.tab(pass).waitFor();
  }
  await ui.editor
    .locator(".monaco-diff-editor .line-insert")
    .first()
    .waitFor({ state: "attached" });
  await eventually(async () => assert.match(await stepLine(), /memref\.load .*32x32xf32/));
  await ui.passes
    .getByRole("treeitem", { name: /convert-scf-to-cf/ })
    .getByText(/\+\d+ −2/)
    .waitFor();
  await ui.screenshots("passes");
  await page.keyboard.press("Alt+n");
  await ui.tab("convert-gpu-to-rocdl").waitFor();
  await eventually(async () => assert.match(await stepLine(), /llvm\./));
  await page.keyboard.press("Alt+p");
  await ui.tab("convert-scf-to-cf").waitFor();
  await eventually(async () => assert.match(await stepLine(), /memref\.load .*32x32xf32/));
  await ui.hover("32-way");
  await page.keyboard.press("Escape");
});

step("run-until stops at the ISA's LDS read, which leads back to the source", async () => {
  await page.keyboard.press("Alt+u");
  await ui.pick("appears:OP");
  await page.locator(".quick-input-title", { hasText: "Run passes until" }).waitFor();
  await page.keyboard.type("ds_read*\n");
  await ui.passes.getByText(/Stopped at ISA/).waitFor();
  await page.screenshot({ path: `${ROOT}/build/screenshots/isa.png` });
  await ui.command("ldsx: Go to This Op in the Source");
  await ui.tab("transpose.mlir").waitFor();
  await ui.cursorOn(workspace.find("transpose.mlir", "memref.load %tile")[0]);
});

step("a pass log opens the same way", async () => {
  await ui.open("dumps.mlir");
  await ui.lens(/Step/).click();
  await ui.passes.getByRole("treeitem", { name: /cse/ }).getByText("−1").click();
  await ui.tab("cse").waitFor();
  await ui.editor
    .locator(".monaco-diff-editor .line-delete")
    .first()
    .waitFor({ state: "attached" });
  await ui.command("ldsx: Stop Stepping");
  await ui.tab("cse").waitFor({ state: "detached" });
});

step("Run says that there is no GPU", async () => {
  await ui.open("transpose.mlir");
  await ui.goTo(...workspace.find("transpose.mlir", "gpu.func"));
  await ui.lens("Run").click();
  await ui
    .toast(/no AMD GPU/i)
    .getByRole("button", { name: "Show Report" })
    .waitFor();
  await page.screenshot({ path: `${ROOT}/build/screenshots/run.png` });
  await ui
    .toast(/no AMD GPU/i)
    .getByRole("button", { name: "Show Report" })
    .click();
  await page.locator(".part.panel .view-line", { hasText: "registers" }).waitFor();
  await page.screenshot({ path: `${ROOT}/build/screenshots/report.png` });
});

step("Cancel ends a run that hangs", async () => {
  workspace.setSettings({
    "ldsx.via": `${workspace.folder}/.tools/slow-link`,
    "ldsx.target": "gfx950",
  });
  await ui.status.getByText("gfx950").waitFor();
  await ui.command("ldsx: Run Kernel with Arguments…");
  await page.locator(".quick-input-list", { hasText: "memref<?x?xf32>" }).waitFor();
  await ui.pick("Run");
  const pid = await eventually(() => workspace.pidOf(".tools/slow-link") || assert.fail());
  await ui.toast("Running @transpose").getByRole("button", { name: "Cancel" }).click();
  await eventually(() => assert.throws(() => process.kill(pid, 0), { code: "ESRCH" }));
});
