import * as vscode from "vscode";
import { messageOf, wasCancelled, wasOvertakenByEdit } from "./messages";
import type { KernelParams } from "./protocol";
import type { Server } from "./server";

const SETTLE_MS = 50;

export function kernelAtCursor(editor: vscode.TextEditor): KernelParams {
  const { line, character } = editor.selection.active;
  return { textDocument: { uri: editor.document.uri.toString() }, position: { line, character } };
}

/** The cursor in the IR editor that was used last, which stays so while a panel has the focus. */
export class Cursor {
  private last: vscode.TextEditor | undefined;
  private readonly changed = new vscode.EventEmitter<void>();
  /** Fires when the cursor moves, or what the server knows about its document changes. */
  readonly onChanged = this.changed.event;

  constructor(
    private readonly server: Server,
    subscriptions: vscode.Disposable[],
  ) {
    const update = () => this.changed.fire();
    subscriptions.push(
      vscode.window.onDidChangeActiveTextEditor(update),
      vscode.window.onDidChangeVisibleTextEditors(update),
      vscode.window.onDidChangeTextEditorSelection(({ textEditor }) => {
        if (textEditor === this.editor) update();
      }),
      server.onStopped(update),
      server.onAnalysed((uri) => {
        if (vscode.Uri.parse(uri).toString() === this.editor?.document.uri.toString()) update();
      }),
    );
  }

  get editor(): vscode.TextEditor | undefined {
    const { activeTextEditor, visibleTextEditors } = vscode.window;
    const served = visibleTextEditors.filter((editor) => this.server.serves(editor.document));
    const current = [activeTextEditor, this.last].find((each) => each && served.includes(each));
    this.last = current ?? served.at(-1) ?? (this.last?.document.isClosed ? undefined : this.last);
    return this.last;
  }

  /** The lens's kernel if a lens ran the command, else the one at the cursor. */
  kernel(argument: unknown): KernelParams {
    if (argument instanceof Object && "textDocument" in argument) return argument as KernelParams;
    if (!this.editor) throw new Error("Open a file that has a kernel first.");
    return kernelAtCursor(this.editor);
  }
}

/** Makes a trigger for `work` that waits for a pause, and cancels the call that it overtakes. */
export function latestOnly(
  work: (token: vscode.CancellationToken) => Promise<void>,
  onFailure: (message: string) => void,
): () => void {
  let timer: NodeJS.Timeout | undefined;
  let running: vscode.CancellationTokenSource | undefined;
  return function trigger() {
    clearTimeout(timer);
    running?.cancel();
    timer = setTimeout(() => {
      const { token } = (running = new vscode.CancellationTokenSource());
      work(token).catch((error: unknown) => {
        if (token.isCancellationRequested || wasCancelled(error)) return;
        if (wasOvertakenByEdit(error)) trigger();
        else onFailure(messageOf(error));
      });
    }, SETTLE_MS);
  };
}
