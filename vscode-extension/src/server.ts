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
import { activeEnvironment, locateServer, pythonEnvironments } from "./locate";
import { messageOf, Refusal, reportFailure, withLateProgress } from "./messages";
import { IR_LANGUAGES, type Requests, STEP_SCHEME } from "./protocol";
import { serverSettings } from "./settings";
import { Sources } from "./sources";

const SCHEMES = ["file", "untitled", STEP_SCHEME];

export class Server {
  readonly log = vscode.window.createOutputChannel("ldsx", { log: true });
  private readonly analysed = new vscode.EventEmitter<string>();
  private readonly stopped = new vscode.EventEmitter<void>();
  /** Fires with a document's URI when its status and map may have changed. */
  readonly onAnalysed = this.analysed.event;
  readonly onStopped = this.stopped.event;

  private readonly sources: Sources;
  /** It starts with the first file that it has something to say about, or the first command. */
  private isWanted = false;
  private client: LanguageClient | undefined;
  private identity = "";
  private failure: unknown;
  private starting = Promise.resolve();
  private pythonListener: vscode.Disposable | undefined;

  constructor(subscriptions: vscode.Disposable[]) {
    this.sources = new Sources(subscriptions);
    const startIfWanted = () => this.isWanted && void this.start();
    const look = () => {
      if (!this.isWanted && vscode.workspace.textDocuments.some((each) => this.serves(each)))
        void this.start();
    };
    look();
    subscriptions.push(
      vscode.workspace.onDidOpenTextDocument(look),
      this.sources.onFound(look),
      this.log,
      { dispose: () => void this.pythonListener?.dispose() },
      vscode.workspace.onDidGrantWorkspaceTrust(startIfWanted),
      vscode.window.onDidChangeActiveColorTheme(() => this.sendSettings()),
      vscode.workspace.onDidChangeConfiguration((change) => {
        if (change.affectsConfiguration("ldsx.serverPath")) startIfWanted();
        if (change.affectsConfiguration("ldsx")) this.sendSettings();
      }),
    );
  }

  serves(document: vscode.TextDocument): boolean {
    const { languageId, uri } = document;
    const isIr = IR_LANGUAGES.includes(languageId) && SCHEMES.includes(uri.scheme);
    return (
      isIr ||
      (languageId === "ldsx-isa" && uri.scheme === STEP_SCHEME) ||
      this.sources.has(document)
    );
  }

  /** Starts the server that is found now, unless it is already running and `force` is off. */
  start(force = false): Promise<void> {
    this.isWanted = true;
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
    await (this.isWanted ? this.starting : this.start());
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
    const environment = await activeEnvironment();
    const trust = vscode.workspace.isTrusted ? "trusted" : "untrusted";
    const identity = `${command} (${[trust, environment].filter(Boolean).join(", in ")})`;
    if (!force && identity === this.identity && this.client?.isRunning()) return;
    await this.stop();
    this.log.info(`Starting ${identity}`);
    const client = this.createClient(command, environment);
    await client.start().catch(() => {
      throw this.refusal(`${command} did not start. Its log says why.`);
    });
    [this.client, this.identity, this.failure] = [client, identity, undefined];
    this.sendSettings();
  }

  private createClient(command: string, environment: string | undefined): LanguageClient {
    const env = { ...process.env, ...(environment && { VIRTUAL_ENV: environment }) };
    const options = vscode.workspace.isTrusted ? { env } : { cwd: os.homedir() };
    const client: LanguageClient = new QuietClient(
      "ldsx",
      "ldsx",
      { command, options },
      {
        documentSelector: [
          ...IR_LANGUAGES.flatMap((language) => SCHEMES.map((scheme) => ({ language, scheme }))),
          { language: "ldsx-isa", scheme: STEP_SCHEME },
        ],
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
    client.onNotification("ldsx/found", ({ uri }: { uri: string }) => this.analysed.fire(uri));
    client.onDidChangeState(({ oldState, newState }) => {
      // Once this event is over, the client has registered its own features.
      if (newState === State.Running)
        setImmediate(() => void client.start().then(() => this.sources.serveWith(client)));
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
