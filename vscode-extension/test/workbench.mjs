// What a user sees and does in the editor, in terms of its page.
import path from "node:path";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { ROOT, TIMEOUT_MS } from "./launch.mjs";

const SCREENSHOTS = path.resolve(ROOT, process.env.LDSX_SCREENSHOTS ?? "build/screenshots");

/** Repeats `attempt` until it stops throwing. */
export async function eventually(attempt) {
  const deadline = Date.now() + TIMEOUT_MS;
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(150);
    }
  }
}

export class Workbench {
  constructor(page) {
    this.page = page;
    this.input = page.locator(".quick-input-box input");
    this.status = page.locator('[id="ldsx.ldsx.status"]');
    this.panel = page.frameLocator("iframe.webview.ready").frameLocator("#active-frame");
    this.passes = page.locator(".part.sidebar");
    this.editor = page.locator(".editor-group-container").first();
  }

  /** Chooses a row of the open quick pick, after typing `text` into it. */
  async pick(text) {
    await this.input.fill(text);
    await this.page
      .locator(".quick-input-list .monaco-list-row.focused:visible", { hasText: text })
      .waitFor();
    await this.page.keyboard.press("Enter");
  }

  /** Chooses a row of the palette, which is opened again if a change of focus closes it. */
  async quickOpen(text, isWanted) {
    const soon = { timeout: 5000 };
    const focused = this.page.locator(".quick-input-list .focused:visible .label-name").first();
    await eventually(async () => {
      if (!(await this.input.isVisible())) await this.page.keyboard.press("F1");
      if ((await this.input.inputValue(soon)) !== text || !(await focused.isVisible()))
        await this.input.fill(text, soon);
      if (isWanted(await focused.innerText(soon))) return;
      // The palette may rank a longer title first.
      await this.page.keyboard.press("ArrowDown");
      throw new Error(`The palette has no row for "${text}".`);
    });
    await this.page.keyboard.press("Enter");
  }

  command(title) {
    return this.quickOpen(`>${title}`, (row) => row === title);
  }

  async open(file) {
    await this.quickOpen(file, (row) => row === file);
    await this.tab(file).waitFor();
  }

  async goTo(line, column = 1) {
    await this.quickOpen(`:${line}:${column}`, (row) => row.includes(`line ${line}`));
    await this.cursorOn(line);
  }

  cursorOn(line) {
    return this.page
      .locator('[id="status.editor.selection"]', { hasText: `Ln ${line},` })
      .waitFor();
  }

  async cursorLine() {
    const text = await this.page.locator('[id="status.editor.selection"]').innerText();
    return Number(/Ln (\d+)/.exec(text)[1]);
  }

  /** The line that has the cursor, in a plain editor or on the right side of a diff. */
  async cursorText() {
    const side = this.editor.locator(
      ".monaco-editor:has(.current-line):not(.original-in-monaco-diff-editor)",
    );
    const text = await side.last().evaluate((own) => {
      const { top } = own.querySelector(".view-overlays > div:has(.current-line)").style;
      return [...own.querySelectorAll(".view-line")].find((it) => it.style.top === top).textContent;
    });
    return text.replaceAll("\u00a0", " ");
  }

  tab(title) {
    return this.editor.locator(".tab.active", { hasText: title });
  }

  lens(title) {
    return this.editor.locator(".codelens-decoration a:visible", { hasText: title }).first();
  }

  toast(text) {
    return this.page.locator(".notification-toast", { hasText: text });
  }

  errors() {
    return this.page.locator(".notification-toast:has(.codicon-error)").allInnerTexts();
  }

  /** Opens the hover at the cursor. It is asked for again until it has the text. */
  hover(text) {
    return eventually(async () => {
      await this.page.keyboard.press("Escape");
      await this.command("Show or Focus Hover");
      const box = this.page.locator(".monaco-hover:visible", { hasText: text });
      await box.waitFor({ timeout: 4000 });
      return box;
    });
  }

  /** Saves NAME-dark.png and NAME-light.png, calling `prepare` in each theme. */
  async screenshots(name, prepare = async () => {}) {
    await this.page.mouse.move(200, 15);
    for (const second of [false, true]) {
      const wasDark = (await this.page.locator(".monaco-workbench.vs-dark").count()) > 0;
      const dark = wasDark !== second;
      if (second) {
        await this.command("Preferences: Toggle between Light/Dark Themes");
        await this.page.locator(`.monaco-workbench.${dark ? "vs-dark" : "vs"}`).waitFor();
      }
      await prepare(dark);
      await sleep(600); // Only for the picture's sake: tokens are recoloured in the background.
      await this.page.screenshot({ path: `${SCREENSHOTS}/${name}-${dark ? "dark" : "light"}.png` });
    }
  }
}
