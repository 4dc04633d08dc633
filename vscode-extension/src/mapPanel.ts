/** The LDS map panel. The server draws; the page in webview/ only places the pictures. */

import { randomUUID } from "node:crypto";
import * as path from "node:path";
import * as vscode from "vscode";
import { type Cursor, kernelAtCursor, latestOnly } from "./cursor";
import { reportFailure } from "./messages";
import type { FromPage, ToPage } from "./panelMessages";
import type { KernelParams } from "./protocol";
import { columnOf, goToLine, visibleEditorOf } from "./reveal";
import type { Server } from "./server";

const VIEW_TYPE = "ldsx.map";

export class MapPanel {
  private panel: vscode.WebviewPanel | undefined;
  /** Unknown until the page has loaded. */
  private columns: number | undefined;
  private shownUri: string | undefined;
  /** The one that the user chose, of a kernel that has several. */
  private config: string | undefined;
  private readonly refresh = latestOnly(
    (token) => this.draw(token),
    (notice) => this.post({ notice }),
  );

  constructor(
    private readonly server: Server,
    private readonly cursor: Cursor,
    private readonly context: vscode.ExtensionContext,
  ) {
    context.subscriptions.push(
      cursor.onChanged(this.refresh),
      vscode.window.registerWebviewPanelSerializer(VIEW_TYPE, {
        deserializeWebviewPanel: (panel) => {
          this.adopt(panel);
          return Promise.resolve();
        },
      }),
    );
  }

  async show(kernel: KernelParams): Promise<void> {
    // The panel follows the cursor, so the cursor goes to the kernel whose lens was clicked.
    const editor = visibleEditorOf(kernel.textDocument.uri);
    if (editor && kernel.kernel && kernel.position) {
      await goToLine(kernel.textDocument.uri, kernel.position.line);
    }
    // Never in the kernel's own group, where it would cover the text that it follows.
    const own = columnOf(kernel.textDocument.uri) ?? vscode.ViewColumn.One;
    const kept = this.panel?.viewColumn;
    const { One, Two } = vscode.ViewColumn;
    const viewColumn = kept === undefined || kept === own ? (own === One ? Two : One) : kept;
    if (this.panel) {
      this.panel.reveal(viewColumn, true);
    } else {
      const place = { viewColumn, preserveFocus: true };
      this.adopt(vscode.window.createWebviewPanel(VIEW_TYPE, "LDS Map", place));
    }
  }

  private adopt(panel: vscode.WebviewPanel): void {
    this.panel?.dispose();
    this.panel = panel;
    panel.iconPath = {
      light: this.file("media/map-light.svg"),
      dark: this.file("media/map-dark.svg"),
    };
    panel.webview.options = {
      enableScripts: true,
      enableForms: false,
      localResourceRoots: [this.file("dist"), this.file("media")],
    };
    panel.webview.onDidReceiveMessage((message: FromPage) => {
      if ("columns" in message) {
        this.columns = message.columns;
        this.refresh();
      } else if ("config" in message) {
        this.config = message.config;
        this.refresh();
      } else if (this.shownUri) {
        goToLine(this.shownUri, message.line - 1).catch(reportFailure);
      }
    });
    panel.onDidDispose(() => (this.panel = this.columns = undefined));
    panel.webview.html = this.page(panel.webview);
  }

  private async draw(token: vscode.CancellationToken): Promise<void> {
    if (!this.panel?.visible || this.columns === undefined) return;
    const editor = this.cursor.editor;
    if (!editor) {
      this.post({ notice: "Open a file that has a kernel to see its LDS." });
      return;
    }
    const { columns: width, config } = this;
    const params = { ...kernelAtCursor(editor), theme: "editor", width, config } as const;
    const map = await this.server.request("ldsx/map", params, token);
    if (token.isCancellationRequested) return;
    const file = path.posix.basename(editor.document.uri.path);
    this.shownUri = params.textDocument.uri;
    this.post(map ? { map, file } : { notice: `${file} has no kernel.` });
  }

  private post(message: ToPage): void {
    void this.panel?.webview.postMessage(message);
  }

  private file(name: string): vscode.Uri {
    return vscode.Uri.joinPath(this.context.extensionUri, name);
  }

  private page(webview: vscode.Webview): string {
    const nonce = randomUUID();
    const link = (name: string) => webview.asWebviewUri(this.file(name)).toString();
    const policy = `default-src 'none'; base-uri 'none'; form-action 'none'; style-src ${webview.cspSource}; script-src 'nonce-${nonce}'`;
    return `<!doctype html>
      <html lang="en">
        <head>
          <meta charset="utf-8">
          <meta http-equiv="Content-Security-Policy" content="${policy}">
          <link rel="stylesheet" href="${link("media/map.css")}">
        </head>
        <body>
          <script nonce="${nonce}" src="${link("dist/map.js")}"></script>
        </body>
      </html>`;
  }
}
