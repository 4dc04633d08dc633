/** Steps as read-only documents, shown in the native diff editor. */

import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import { type ReadyStep, STEP_SCHEME } from "../protocol";
import { uriOfTab } from "../reveal";
import type { Server } from "../server";

const LANGUAGES = { mlir: "mlir", llvm: "llvm", mir: "ldsx-mir", isa: "ldsx-isa" };
const DIFF_PATIENCE_MS = 3000;

export class StepTexts implements vscode.TextDocumentContentProvider {
  private readonly changed = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidChange = this.changed.event;

  constructor(private readonly server: Server) {}

  async provideTextDocumentContent(
    uri: vscode.Uri,
    token: vscode.CancellationToken,
  ): Promise<string> {
    return (await this.server.request("ldsx/stepText", { uri: uri.toString() }, token)).text;
  }

  /** A restarted server counts sessions from 1 again, while the editor still holds the old texts. */
  reload(session: number): void {
    for (const { uri } of vscode.workspace.textDocuments) {
      if (uri.scheme === STEP_SCHEME && uri.path.startsWith(`/${session}/`)) this.changed.fire(uri);
    }
  }
}

export async function openStep(
  step: ReadyStep,
  options: vscode.TextDocumentShowOptions,
): Promise<void> {
  const document = await vscode.workspace.openTextDocument(vscode.Uri.parse(step.uri));
  if (document.languageId !== LANGUAGES[step.language]) {
    await vscode.languages.setTextDocumentLanguage(document, LANGUAGES[step.language]);
  }
  if (step.beforeUri !== null && step.changed) {
    const [before, title] = [vscode.Uri.parse(step.beforeUri), `${step.index} ${step.name}`];
    const opened = vscode.commands.executeCommand(
      "vscode.diff",
      before,
      document.uri,
      title,
      options,
    );
    // It never ends if the user leaves the tab before the diff has been worked out.
    await Promise.race([opened, sleep(DIFF_PATIENCE_MS)]);
  } else {
    await vscode.window.showTextDocument(document.uri, options);
  }
}

export function stepTabs(): vscode.Tab[] {
  const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
  return tabs.filter((tab) => uriOfTab(tab)?.scheme === STEP_SCHEME);
}
