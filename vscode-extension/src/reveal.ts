import * as vscode from "vscode";

/** Puts the cursor on the first word of a line, counted from 0, and scrolls it into view. */
export function placeCursor(editor: vscode.TextEditor, line: number): void {
  const text = editor.document.lineAt(Math.max(0, Math.min(line, editor.document.lineCount - 1)));
  const start = new vscode.Position(text.lineNumber, text.firstNonWhitespaceCharacterIndex);
  editor.selection = new vscode.Selection(start, start);
  editor.revealRange(editor.selection, vscode.TextEditorRevealType.InCenterIfOutsideViewport);
}

export function visibleEditorOf(uri: string): vscode.TextEditor | undefined {
  const wanted = vscode.Uri.parse(uri).toString();
  const { activeTextEditor, visibleTextEditors } = vscode.window;
  return [activeTextEditor, ...visibleTextEditors].find(
    (editor) => editor?.document.uri.toString() === wanted,
  );
}

/** The document that a tab shows; for a diff, its right side. */
export function uriOfTab(tab: vscode.Tab | undefined): vscode.Uri | undefined {
  if (tab?.input instanceof vscode.TabInputTextDiff) return tab.input.modified;
  return tab?.input instanceof vscode.TabInputText ? tab.input.uri : undefined;
}

/** The column of the editor group that holds a document in a tab. */
export function columnOf(uri: string): vscode.ViewColumn | undefined {
  const { activeTabGroup, all } = vscode.window.tabGroups;
  const holdsIt = (tab: vscode.Tab) => uriOfTab(tab)?.toString() === uri;
  return [activeTabGroup, ...all].find((group) => group.tabs.some(holdsIt))?.viewColumn;
}

/** Goes to a line. A document that is showing as a side of a diff stays in that diff. */
export async function goToLine(uri: string, line: number): Promise<void> {
  let editor = visibleEditorOf(uri);
  if (!editor || !isInDiff(uri)) {
    const viewColumn = editor?.viewColumn ?? columnOf(uri) ?? vscode.ViewColumn.One;
    editor = await vscode.window.showTextDocument(vscode.Uri.parse(uri), { viewColumn });
  }
  placeCursor(editor, line);
}

function isInDiff(uri: string): boolean {
  return vscode.window.tabGroups.all.some(({ activeTab }) => {
    const input = activeTab?.input;
    return (
      input instanceof vscode.TabInputTextDiff &&
      [input.original, input.modified].some((side) => side.toString() === uri)
    );
  });
}
