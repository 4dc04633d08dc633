/** Steps through passes: which session is open, which step is showing, and the moves between. */

import * as vscode from "vscode";
import { latestOnly } from "../cursor";
import { notify, reportFailure } from "../messages";
import { type KernelParams, type ReadyStep, STEP_SCHEME } from "../protocol";
import { columnOf, goToLine, placeCursor, uriOfTab, visibleEditorOf } from "../reveal";
import type { Server } from "../server";
import { settings } from "../settings";
import { askCondition } from "./condition";
import { openStep, stepTabs, StepTexts } from "./documents";
import { Follower } from "./follower";
import { Session } from "./session";
import { PassesView, type Row } from "./view";

const LOWERING_SETTINGS = ["target", "block", "dynamic", "pipeline", "opt"];
const OUT_OF_DATE = "The file or its settings have changed. Restart to lower it again.";

export class Stepper {
  private readonly view = new PassesView();
  private readonly texts: StepTexts;
  private readonly follower: Follower;
  private session: Session | undefined;
  private current = 0;
  private settingsChanged = false;
  /** Moves run one after another, so that each press of a held key counts. */
  private moves = Promise.resolve();
  private moving = false;
  private readonly retrace = latestOnly(
    async () => {
      if (this.session && !this.moving)
        this.say((await this.follower.trace(this.session, this.current)).message);
    },
    (message) => this.say(message),
  );

  constructor(
    private readonly server: Server,
    subscriptions: vscode.Disposable[],
  ) {
    this.texts = new StepTexts(server);
    this.follower = new Follower(subscriptions);
    subscriptions.push(
      this.view.tree,
      vscode.workspace.registerTextDocumentContentProvider(STEP_SCHEME, this.texts),
      server.onStopped(() => void this.stop()),
      vscode.window.onDidChangeTextEditorSelection(({ textEditor }) => this.notice(textEditor)),
      vscode.window.onDidChangeActiveTextEditor((editor) => editor && this.notice(editor)),
      vscode.workspace.onDidChangeTextDocument(({ document }) => {
        if (document.uri.toString() === this.session?.source.textDocument.uri) this.retrace();
      }),
      vscode.workspace.onDidChangeConfiguration((change) => {
        if (this.session?.opened.isLog !== false) return;
        this.settingsChanged ||= LOWERING_SETTINGS.some((key) =>
          change.affectsConfiguration(`ldsx.${key}`),
        );
        this.retrace();
      }),
    );
    // Tabs that the editor restored belong to a server that is gone.
    void this.stop();
  }

  async start(source: KernelParams, index = 0): Promise<void> {
    const { uri } = source.textDocument;
    if (vscode.Uri.parse(uri).scheme === STEP_SCHEME) {
      this.view.setCurrent(this.current, true);
      return;
    }
    const session = await Session.open(this.server, source);
    this.texts.reload(session.opened.session);
    this.setSession(session);
    const editor = visibleEditorOf(uri);
    if (editor && !session.opened.isLog) this.follower.select(editor, null);
    await vscode.window.tabGroups.close(stepTabs());
    this.view.setCurrent(0, true);
    await this.goTo(Math.min(index, session.steps.length - 1));
    session.makeAll().catch(reportFailure);
  }

  async openLog(file: unknown): Promise<void> {
    const uri =
      file instanceof vscode.Uri
        ? file
        : (await vscode.window.showOpenDialog({ title: "Open Pass Log" }))?.[0];
    if (uri) await this.start({ textDocument: { uri: uri.toString() } });
  }

  async restart(): Promise<void> {
    if (this.session) await this.start(this.session.source, this.current);
  }

  async stop(): Promise<void> {
    this.setSession(undefined);
    await vscode.window.tabGroups.close(stepTabs());
  }

  async showSelected(): Promise<void> {
    const [row] = this.view.tree.selection;
    if (row) await this.goTo(row.index, true);
  }

  private goTo(index: number, preserveFocus = false): Promise<void> {
    return this.move(async (session) =>
      this.show(session, await session.step(index), preserveFocus),
    );
  }

  advance(direction: 1 | -1): Promise<void> {
    return this.move(async (session) => {
      const skip = settings().get<boolean>("skipUnchangedPasses");
      for (let index = this.current + direction; session.steps[index]; index += direction) {
        const step = await session.step(index);
        if (step.index === this.current) break;
        if (!skip || step.changed || step.error || index === 0)
          return this.show(session, step, false);
      }
      vscode.window.setStatusBarMessage(
        `There is no ${direction > 0 ? "later" : "earlier"} change.`,
        3000,
      );
    });
  }

  async runUntil(): Promise<void> {
    const condition = await askCondition(this.server);
    if (!condition) return;
    await this.move(async (session) => {
      const hit = await session.runUntil(condition, this.current);
      if (!hit) {
        notify("info", `No later step meets "${condition}".`);
        return;
      }
      await this.show(session, hit.step, false, hit.lines[0]);
      if (!hit.step.error) this.say(`Stopped at ${hit.step.name}: ${hit.message}`);
    });
  }

  async showOrigin(): Promise<void> {
    const editor = vscode.window.activeTextEditor;
    const step = this.session?.stepAt(editor?.document.uri);
    if (!this.session || !editor || !step)
      throw new Error(
        "Put the cursor on an op in a step's own text, which is the right side of its diff.",
      );
    const found = await this.session.follow(
      { step: step.index, line: editor.selection.active.line },
      null,
    );
    const [line] = found.fileLines;
    if (line === undefined) notify("info", "No line of the source is known to have made this one.");
    else await goToLine(this.session.source.textDocument.uri, line);
  }

  async copyCommand(row?: Row): Promise<void> {
    const step = await this.session?.step(row?.index ?? this.current);
    if (!step?.command) throw new Error("No command prints this step.");
    await vscode.env.clipboard.writeText(step.command);
  }

  private setSession(session: Session | undefined): void {
    this.session?.close();
    [this.session, this.current, this.settingsChanged] = [session, 0, false];
    this.follower.clear();
    this.view.setSession(session);
    void vscode.commands.executeCommand("setContext", "ldsx.stepping", session !== undefined);
  }

  private move(work: (session: Session) => Promise<void>): Promise<void> {
    const { session } = this;
    this.moves = this.moves.then(async () => {
      if (!session || session.isClosed) return;
      this.moving = true;
      await vscode.window.withProgress({ location: { viewId: "ldsx.passes" } }, () =>
        work(session).catch(reportFailure),
      );
      this.moving = false;
    });
    return this.moves;
  }

  /** Shows a step with the cursor on the followed op, or on `stopLine`, which is then followed. */
  private async show(
    session: Session,
    step: ReadyStep,
    preserveFocus: boolean,
    stopLine?: number,
  ): Promise<void> {
    const viewColumn =
      stepTabs()[0]?.group.viewColumn ??
      columnOf(session.source.textDocument.uri) ??
      vscode.ViewColumn.One;
    const followed = await this.follower.trace(session, step.index);
    const stop = step.error?.line ?? stopLine;
    const line = stop ?? followed.line;
    // With no selection, the diff editor moves the cursor to the first change when it has one.
    const selection = line === undefined ? undefined : new vscode.Range(line, 0, line, 0);
    await openStep(step, { viewColumn, preserveFocus, preview: true, selection });
    this.current = step.index;
    const editor = visibleEditorOf(step.uri);
    if (editor && line !== undefined) {
      placeCursor(editor, line);
      if (stop === undefined) this.follower.rest({ step: step.index, line });
      else if (this.follower.select(editor, step.index))
        await this.follower.trace(session, step.index);
    }
    this.say(step.error ? `${step.name} failed: ${step.error.message}` : followed.message);
    this.view.setCurrent(step.index);
  }

  /** Keeps up with a tab or a line that the user chose. */
  private notice(editor: vscode.TextEditor): void {
    const { session } = this;
    if (!session || this.moving || editor !== vscode.window.activeTextEditor) return;
    const shown = session.stepAt(uriOfTab(vscode.window.tabGroups.activeTabGroup.activeTab));
    if (shown && shown.index !== this.current) {
      this.current = shown.index;
      this.view.setCurrent(shown.index);
    }
    const inStep = shown && session.stepAt(editor.document.uri) === shown;
    const inSource =
      editor.document.uri.toString() === session.source.textDocument.uri &&
      !session.isStale &&
      !session.opened.isLog;
    if ((inStep || inSource) && this.follower.select(editor, inStep ? shown.index : null))
      this.retrace();
  }

  private say(message: string): void {
    if (!this.session) return;
    this.view.tree.message = this.session.isStale || this.settingsChanged ? OUT_OF_DATE : message;
  }
}
