/** Starts the language server, keeps its settings current, and carries requests to it. */

import { randomUUID } from "node:crypto";
import * as os from "node:os";
import * as vscode from "vscode";
import {
  CloseAction,
  DidChangeConfigurationNotification,
  LanguageClient,
  RevealOutputChannelOn,
  State,
  WorkDoneProgress,
} from "vscode-languageclient/node";
import { locateServer, pythonEnvironments } from "./locate";
import { messageOf, Refusal, reportFailure, withLateProgress } from "./messages";
import { IR_LANGUAGES, type Requests, STEP_SCHEME } from "./protocol";
import { serverSettings } from "./settings";

const SCHEMES = ["file", "untitled", STEP_SCHEME];

export function isServed(document: vscode.TextDocument): boolean {
  return IR_LANGUAGES.includes(document.languageId) && SCHEMES.includes(document.uri.scheme);
}

export class Server {
  readonly log = vscode.window.createOutputChannel("ldsx", { log: true });
  private readonly analysed = new vscode.EventEmitter<string>();
  private readonly stopped = new vscode.EventEmitter<void>();
  /** Fires with a document's URI when its status and map may have changed. */
  readonly onAnalysed = this.analysed.event;
  readonly onStopped = this.stopped.event;

  private client: LanguageClient | undefined;
  private identity = "";
  private failure: unknown;
  private starting = Promise.resolve();
  private pythonListener: vscode.Disposable | undefined;

  constructor(subscriptions: vscode.Disposable[]) {
    subscriptions.push(
      this.log,
      { dispose: () => void this.pythonListener?.dispose() },
      vscode.workspace.onDidGrantWorkspaceTrust(() => void this.start()),
      vscode.window.onDidChangeActiveColorTheme(() => this.sendSettings()),
      vscode.workspace.onDidChangeConfiguration((change) => {
        if (change.affectsConfiguration("ldsx.serverPath")) void this.start();
        if (change.affectsConfiguration("ldsx")) this.sendSettings();
      }),
    );
  }

  /** Starts the server that is found now, unless it is already running and `force` is off. */
  start(force = false): Promise<void> {
    this.starting = this.starting
      .then(() => this.startNow(force))
      .catch((error: unknown) => {
        this.log.error(messageOf(error));
        const isNews = force || !this.failure || messageOf(error) !== messageOf(this.failure);
        this.failure = error;
        if (isNews) reportFailure(error);
      });
    return this.starting;
  }

  async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    if (client?.isRunning()) {
      await client.dispose().catch((error: unknown) => this.log.warn(messageOf(error)));
    }
  }

  async request<Method extends keyof Requests>(
    method: Method,
    params: Requests[Method][0],
    token?: vscode.CancellationToken,
  ): Promise<Requests[Method][1]> {
    const client = await this.running();
    return token ? client.sendRequest(method, params, token) : client.sendRequest(method, params);
  }

  /** A request behind a notification that shows its progress and can cancel it. */
  async requestWithProgress<Method extends keyof Requests>(
    title: string,
    method: Method,
    params: Requests[Method][0],
  ): Promise<Requests[Method][1]> {
    const client = await this.running();
    return withLateProgress(title, async (report, token) => {
      const workDoneToken = randomUUID();
      const listener = client.onProgress(WorkDoneProgress.type, workDoneToken, ({ message }) => {
        if (message) report(message);
      });
      try {
        return await this.request(method, { ...params, workDoneToken }, token);
      } finally {
        listener.dispose();
      }
    });
  }

  private async running(): Promise<LanguageClient> {
    await this.starting;
    if (this.client && this.client.state !== State.Stopped) return this.client;
    throw this.failure instanceof Error ? this.failure : this.refusal("ldsx-lsp has stopped.");
  }

  private async startNow(force: boolean): Promise<void> {
    this.pythonListener ??= (await pythonEnvironments())?.onDidChangeActiveEnvironmentPath(
      () => void this.start(),
    );
    const command = await locateServer(this.log).catch(async (error: unknown) => {
      await this.stop();
      throw error;
    });
    const identity = `${command} (${vscode.workspace.isTrusted ? "trusted" : "untrusted"})`;
    if (!force && identity === this.identity && this.client?.isRunning()) return;
    await this.stop();
    this.log.info(`Starting ${identity}`);
    const client = this.createClient(command);
    await client.start().catch(() => {
      throw this.refusal(`${command} did not start. Its log says why.`);
    });
    [this.client, this.identity, this.failure] = [client, identity, undefined];
    this.sendSettings();
  }

  private createClient(command: string): LanguageClient {
    const options = vscode.workspace.isTrusted ? {} : { cwd: os.homedir() };
    const client: LanguageClient = new QuietClient(
      "ldsx",
      "ldsx",
      { command, options },
      {
        documentSelector: IR_LANGUAGES.flatMap((language) =>
          SCHEMES.map((scheme) => ({ language, scheme })),
        ),
        initializationOptions: () => ({ ...serverSettings(), clientCommands: true }),
        initializationFailedHandler: () => false,
        errorHandler: {
          error: (...problem) => restarts.error(...problem),
          // A server that never started will not start on a second try.
          closed: () =>
            client === this.client ? restarts.closed() : { action: CloseAction.DoNotRestart },
        },
        outputChannel: this.log,
        revealOutputChannelOn: RevealOutputChannelOn.Never,
      },
    );
    const restarts = client.createDefaultErrorHandler();
    client.onNotification("ldsx/analysed", ({ uri }: { uri: string }) => this.analysed.fire(uri));
    client.onDidChangeState(({ oldState }) => {
      if (oldState === State.Running) this.stopped.fire();
    });
    return client;
  }

  private sendSettings(): void {
    this.client
      ?.sendNotification(DidChangeConfigurationNotification.type, {
        settings: { ldsx: serverSettings() },
      })
      .catch((error: unknown) => this.log.warn(messageOf(error)));
  }

  private refusal(message: string): Refusal {
    return new Refusal(message, {
      "Show Log": () => this.log.show(),
      Restart: () => this.start(true),
    });
  }
}

/** Only logs its errors: the stock client raises several notifications for one failed start. */
class QuietClient extends LanguageClient {
  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }
}
