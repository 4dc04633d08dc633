import * as vscode from "vscode";
import type {
  Followed,
  KernelParams,
  ReadyStep,
  RestartParams,
  Step,
  StepsResult,
} from "../protocol";
import type { Server } from "../server";
import { onlyLds } from "../settings";

/** A line, from 0, of a step or (with `step` null) of the opened file. */
export interface Place {
  step: number | null;
  line: number;
}

/** One kernel's lowering, or one pass log, with the steps that have been made so far. */
export class Session {
  readonly steps: Step[];
  private readonly stepMade = new vscode.EventEmitter<number>();
  readonly onStepMade = this.stepMade.event;
  private readonly life = new vscode.CancellationTokenSource();

  private constructor(
    private readonly server: Server,
    readonly source: KernelParams,
    readonly opened: StepsResult,
  ) {
    this.steps = opened.steps;
  }

  static async open(server: Server, source: KernelParams): Promise<Session> {
    const opened = await server.request("ldsx/steps", source);
    return new Session(server, { ...source, kernel: opened.kernel ?? undefined }, opened);
  }

  /** New steps, if the file's content or the settings are no longer those of these. */
  async restarted(at: RestartParams): Promise<Session | undefined> {
    const params = { ...at, session: this.opened.session };
    const opened = await this.server.request("ldsx/restartSteps", params, this.life.token);
    return opened ? new Session(this.server, this.source, opened) : undefined;
  }

  get isClosed(): boolean {
    return this.life.token.isCancellationRequested;
  }

  /** Stops the compiler, if it is at work. */
  close(): void {
    this.life.cancel();
  }

  /** That step, or the earlier one that failed. */
  async step(index: number): Promise<ReadyStep> {
    const known = this.steps[index];
    const lds = onlyLds();
    if (known?.ready && !(lds && known.touchesLds === null)) return known;
    const params = { session: this.opened.session, index, lds };
    const step = await this.server.request("ldsx/step", params, this.life.token);
    if (this.isClosed) throw new vscode.CancellationError();
    this.steps[step.index] = step;
    this.stepMade.fire(step.index);
    return step;
  }

  /** Makes the steps one request at a time, so that the user's own requests get in between. */
  async makeAll(): Promise<void> {
    for (let index = 0; index < this.steps.length; index++) {
      if ((await this.step(index)).index !== index) return;
    }
  }

  follow(from: Place, to: number | null): Promise<Followed> {
    const params = { session: this.opened.session, from: from.step, line: from.line, to };
    return this.server.request("ldsx/follow", params, this.life.token);
  }

  runUntil(condition: string, from: number) {
    const params = { session: this.opened.session, condition, from };
    return this.server.requestWithProgress(
      `Running passes until ${condition}`,
      "ldsx/runUntil",
      params,
    );
  }

  stepAt(uri: vscode.Uri | undefined): Step | undefined {
    return (
      uri && this.steps.find((step) => vscode.Uri.parse(step.uri).toString() === uri.toString())
    );
  }
}
