/**
 * Python, C++ and assembly files. They have their own servers, so ldsx's sees one only once it has
 * a kernel, and then only for the features that add to theirs.
 */

import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import type { LanguageClient } from "vscode-languageclient/node";

/** By a file's name, what its text must have. The server decides; this only saves asking it. */
const SIGNS: [name: RegExp, sign: RegExp][] = [
  [/\.py$/i, /^[ \t]*@[\w.]*\b(?:jit|kernel)\b/m],
  [/\.(?:hip|cu|cpp|cc|cxx)$/i, /\b__global__\b/],
  [/\.(?:s|amdgcn)$/i, /\.amdgcn_target\b|\.amdhsa_kernel\b|\bs_endpgm\b/],
];

const FEATURES = {
  "textDocument/didOpen": {},
  "textDocument/didChange": { syncKind: 2 },
  "textDocument/didSave": {},
  "textDocument/didClose": {},
  "textDocument/diagnostic": {
    identifier: "ldsx",
    interFileDependencies: false,
    workspaceDiagnostics: false,
  },
  "textDocument/hover": {},
  "textDocument/codeLens": {},
  "textDocument/inlayHint": {},
  "textDocument/codeAction": { codeActionKinds: ["quickfix"] },
};

interface Feature {
  register(data: { id: string; registerOptions: object }): void;
}

export class Sources {
  private readonly uris = new Map<string, vscode.Uri>();
  private readonly found = new vscode.EventEmitter<void>();
  /** Fires when another file turns out to have a kernel. */
  readonly onFound = this.found.event;
  private client: LanguageClient | undefined;

  constructor(subscriptions: vscode.Disposable[]) {
    vscode.workspace.textDocuments.forEach((document) => this.look(document));
    subscriptions.push(
      vscode.workspace.onDidOpenTextDocument((document) => this.look(document)),
      vscode.workspace.onDidSaveTextDocument((document) => this.look(document)),
    );
  }

  has(document: vscode.TextDocument): boolean {
    return this.uris.has(document.uri.toString());
  }

  /** A client that has just started has forgotten them. */
  serveWith(client: LanguageClient): void {
    this.client = client;
    this.uris.forEach((uri) => this.register(uri));
  }

  private look(document: vscode.TextDocument): void {
    const { uri } = document;
    const sign = SIGNS.find(([name]) => name.test(uri.path))?.[1];
    if (uri.scheme !== "file" || this.has(document) || !sign?.test(document.getText())) return;
    this.uris.set(uri.toString(), uri);
    this.register(uri);
    const paths = [...this.uris.values()].map((each) => each.fsPath);
    void vscode.commands.executeCommand("setContext", "ldsx.sources", paths);
    this.found.fire();
  }

  private register(uri: vscode.Uri): void {
    if (!this.client?.isRunning()) return;
    const pattern = uri.fsPath.replace(/[[\]{}*?]/g, "[$&]");
    const documentSelector = [{ scheme: "file", pattern }];
    for (const [method, options] of Object.entries(FEATURES)) {
      const feature = this.client.getFeature(method as "textDocument/hover") as unknown as Feature;
      feature.register({ id: randomUUID(), registerOptions: { ...options, documentSelector } });
    }
  }
}
