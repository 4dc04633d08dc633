/** Steps as read-only documents, shown in the native diff editor. */

import * as vscode from "vscode";
import { type ReadyStep, STEP_SCHEME } from "../protocol";
import { uriOfTab } from "../reveal";
import type { Server } from "../server";

const LANGUAGES = { mlir: "mlir", llvm: "llvm", isa: "ldsx-isa" };

export function serveStepText(server: Server): vscode.Disposable {
  return vscode.workspace.registerTextDocumentContentProvider(STEP_SCHEME, {
    provideTextDocumentContent: async (uri, token) =>
      (await server.request("ldsx/stepText", { uri: uri.toString() }, token)).text,
  });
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
    await vscode.commands.executeCommand("vscode.diff", before, document.uri, title, options);
  } else {
    await vscode.window.showTextDocument(document.uri, options);
  }
}

export function stepTabs(): vscode.Tab[] {
  const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
  return tabs.filter((tab) => uriOfTab(tab)?.scheme === STEP_SCHEME);
}
