/** Keeps the op that the user selected marked, in whichever step is showing and in the source. */

import * as vscode from "vscode";
import { placeCursor, visibleEditorOf } from "../reveal";
import type { Place, Session } from "./session";

const MAX_QUOTE = 48;

export class Follower {
  private readonly mark = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    backgroundColor: new vscode.ThemeColor("ldsx.followedLineBackground"),
    borderColor: new vscode.ThemeColor("charts.blue"),
    borderStyle: "solid",
    borderWidth: "0 0 0 3px",
    overviewRulerColor: new vscode.ThemeColor("charts.blue"),
  });
  private marked = new Map<string, number[]>();
  /** The user's own choice. Each step is traced from here, so going back returns to the same op. */
  private anchor: (Place & { quote: string }) | undefined;
  /** Where the cursor is known to be, in the step that is showing. */
  private resting: Place | undefined;

  constructor(subscriptions: vscode.Disposable[]) {
    subscriptions.push(
      this.mark,
      vscode.window.onDidChangeVisibleTextEditors(() => this.paint()),
    );
  }

  clear(): void {
    this.anchor = this.resting = undefined;
    this.marked.clear();
    this.paint();
  }

  /** Follows the op at the editor's cursor from now on. False if the cursor has not left its line. */
  select(editor: vscode.TextEditor, step: number | null): boolean {
    const { line } = editor.selection.active;
    if (this.resting?.step === step && this.resting.line === line) return false;
    const text = editor.document.lineAt(line).text.trim();
    const quote = text.length > MAX_QUOTE ? `${text.slice(0, MAX_QUOTE)}…` : text;
    this.anchor = /\w/.test(text) ? { step, line, quote } : undefined;
    this.resting = { step, line };
    return true;
  }

  /** Marks what the op is in a step, and returns a sentence about it. */
  async trace(session: Session, step: number, moveCursor: boolean): Promise<string> {
    const { anchor } = this;
    const uri = session.steps[step]?.uri ?? "";
    const found = anchor && (await session.follow(anchor, step));
    const lines = found?.lines ?? [];
    const editor = visibleEditorOf(uri);
    if (editor && moveCursor) {
      if (lines[0] !== undefined)
        placeCursor(editor, anchor?.step === step ? anchor.line : lines[0]);
      this.resting = { step, line: editor.selection.active.line };
    }
    const fileLines = session.isStale ? [] : (found?.fileLines ?? []);
    this.marked = new Map([
      [vscode.Uri.parse(uri).toString(), lines],
      [session.source.textDocument.uri, fileLines],
    ]);
    this.paint();
    if (!anchor || !found) return "Put the cursor on an op to follow it.";
    if (lines.length === 0) return `Not in this step: ${anchor.quote}`;
    return `Following ${anchor.quote}${found.location ? ` (from ${found.location})` : ""}`;
  }

  private paint(): void {
    for (const editor of vscode.window.visibleTextEditors) {
      const lines = this.marked.get(editor.document.uri.toString()) ?? [];
      editor.setDecorations(
        this.mark,
        lines.map((line) => new vscode.Range(line, 0, line, 0)),
      );
    }
  }
}
