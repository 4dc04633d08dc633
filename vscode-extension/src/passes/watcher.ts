/** Says when the text that steps were made from may have changed: in the editor, or on disk. */

import * as path from "node:path";
import * as vscode from "vscode";

const TYPING_PAUSE_MS = 700;
const SAVING_PAUSE_MS = 150;

/** `onTouched` comes at once, and `onSettled` when the changes have paused. */
export function watchSource(
  uri: vscode.Uri,
  onTouched: () => void,
  onSettled: () => void,
): vscode.Disposable {
  let timer: NodeJS.Timeout | undefined;
  const changed = (other: vscode.Uri, pause = SAVING_PAUSE_MS) => {
    if (other.toString() !== uri.toString()) return;
    onTouched();
    clearTimeout(timer);
    timer = setTimeout(onSettled, pause);
  };
  const listeners = [
    { dispose: () => clearTimeout(timer) },
    vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
      if (contentChanges.length > 0) changed(document.uri, TYPING_PAUSE_MS);
    }),
    // Closing drops unsaved edits, and the file's own text counts again.
    vscode.workspace.onDidCloseTextDocument((document) => changed(document.uri)),
    vscode.workspace.onDidSaveTextDocument((document) => changed(document.uri)),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("ldsx")) changed(uri);
    }),
  ];
  if (uri.scheme === "file") {
    // The folder, since a name is no glob, and the file may be replaced.
    const folder = uri.with({ path: path.posix.dirname(uri.path) });
    const files = vscode.workspace.createFileSystemWatcher(new vscode.RelativePattern(folder, "*"));
    const events = [files.onDidChange, files.onDidCreate, files.onDidDelete];
    listeners.push(files, ...events.map((event) => event((file) => changed(file))));
  }
  return vscode.Disposable.from(...listeners);
}
