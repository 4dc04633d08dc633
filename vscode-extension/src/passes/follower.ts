/** Keeps the op that the user selected marked, in whichever step is showing and in the source. */

import * as vscode from "vscode";
import type { Place, Session } from "./session";

/** An op's name is the first word after its results. */
const OP_NAME = /^\s*(?:%[^=]*=\s*)?"?([a-z_][\w.]*)/i;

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
  anchor: (Place & { name: string }) | undefined;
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
    this.unmark();
  }

  /** Follows the op at the editor's cursor from now on. False if the cursor has not left its line. */
  select(editor: vscode.TextEditor, step: number | null): boolean {
    const { line } = editor.selection.active;
    if (this.resting?.step === step && this.resting.line === line) return false;
    const name = OP_NAME.exec(editor.document.lineAt(line).text)?.[1];
    this.anchor = name ? { step, line, name } : undefined;
    this.resting = { step, line };
    return true;
  }

  /** Goes on with the same op, which new steps have at another place. */
  resume(place: Place): void {
    this.anchor &&= { ...this.anchor, ...place };
    this.resting = undefined;
  }

  /** Takes the marks away, as their lines mean nothing in an edited text. */
  unmark(): void {
    this.marked.clear();
    this.paint();
  }

  /** Takes note of a cursor that was put there for the user, and so chooses no new op. */
  rest(place: Place): void {
    this.resting = place;
  }

  /** Marks what the op is in a step. Returns the line for the cursor, and a sentence about it. */
  async trace(session: Session, step: number): Promise<{ line?: number; message: string }> {
    const { anchor } = this;
    const uri = session.steps[step]?.uri ?? "";
    const found = anchor && (await session.follow(anchor, step));
    const lines = found?.lines ?? [];
    const fileLines = found?.fileLines ?? [];
    this.marked = new Map([
      [vscode.Uri.parse(uri).toString(), lines],
      [session.source.textDocument.uri, fileLines],
    ]);
    this.paint();
    if (!anchor || !found) return { message: "Put the cursor on an op to follow it." };
    if (lines.length === 0)
      return { line: 0, message: `That ${anchor.name} has no line in this step.` };
    const [fileLine] = fileLines;
    const origins = [fileLine !== undefined && `line ${fileLine + 1}`, found.location].filter(
      Boolean,
    );
    return {
      line: anchor.step === step ? anchor.line : (found.line ?? undefined),
      message: `Following ${anchor.name}${origins.length > 0 ? ` (${origins.join(", ")})` : ""}`,
    };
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
