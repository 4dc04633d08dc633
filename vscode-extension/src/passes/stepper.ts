/** Steps through passes: which session is open, which step is showing, and the moves between. */

import * as vscode from "vscode";
import { latestOnly } from "../cursor";
import { messageOf, notify, reportFailure, wasCancelled } from "../messages";
import { type KernelParams, type ReadyStep, type RestartParams, STEP_SCHEME } from "../protocol";
import { columnOf, goToLine, placeCursor, uriOfTab, visibleEditorOf } from "../reveal";
import type { Server } from "../server";
import { onlyLds, settings } from "../settings";
import { askCondition } from "./condition";
import { openStep, stepTabs, StepTexts } from "./documents";
import { Follower } from "./follower";
import { Session } from "./session";
import { PassesView, type Row } from "./view";
import { watchSource } from "./watcher";

export class Stepper {
  private readonly view = new PassesView();
  private readonly texts: StepTexts;
  private readonly follower: Follower;
  private session: Session | undefined;
  private current = 0;
  private watcher: vscode.Disposable | undefined;
  /** The source may have changed, so its lines say nothing about the steps. */
  private isTouched = false;
  /** Moves run one after another, so that each press of a held key counts. */
  private moves = Promise.resolve();
  private moving = false;
  private readonly retrace = latestOnly(
    async () => {
      if (this.session && !this.moving && !this.isTouched)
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
      this.view.tree.onDidExpandElement(({ element }) => element.isLlvm && this.unfold(true)),
      this.view.tree.onDidCollapseElement(({ element }) => element.isLlvm && this.unfold(false)),
      vscode.workspace.onDidChangeConfiguration((change) => {
        if (!change.affectsConfiguration("ldsx.onlyLdsPasses")) return;
        this.view.redrawAll();
        this.session?.makeAll().catch(reportFailure);
      }),
      { dispose: () => void this.watcher?.dispose() },
    );
    // Tabs that the editor restored belong to a server that is gone.
    void this.stop();
  }

  async start(source: KernelParams): Promise<void> {
    const { uri } = source.textDocument;
    if (vscode.Uri.parse(uri).scheme === STEP_SCHEME) {
      this.view.setCurrent(this.current, true);
      return;
    }
    const session = await Session.open(this.server, source);
    this.watcher?.dispose();
    this.setSession(session);
    this.follower.clear();
    this.watcher = watchSource(
      vscode.Uri.parse(uri),
      () => {
        this.isTouched = true;
        this.follower.unmark();
      },
      () => void this.move(() => Promise.resolve()),
    );
    const editor = visibleEditorOf(uri);
    if (editor && !session.opened.isLog) this.follower.select(editor, null);
    await vscode.window.tabGroups.close(stepTabs());
    this.view.setCurrent(0, true);
    await this.goTo(0);
    session.makeAll().catch(reportFailure);
  }

  async openLog(file: unknown): Promise<void> {
    const uri =
      file instanceof vscode.Uri
        ? file
        : (await vscode.window.showOpenDialog({ title: "Open Pass Log" }))?.[0];
    if (uri) await this.start({ textDocument: { uri: uri.toString() } });
  }

  restart(): Promise<void> {
    return this.move(
      async (session) => this.show(session, await session.step(this.current), false),
      { force: true },
    );
  }

  /** Makes LLVM's own passes steps, or one step again. */
  unfold(llvm = !this.session?.opened.llvm): Promise<void> {
    return this.move(() => Promise.resolve(), { llvm });
  }

  async stop(): Promise<void> {
    this.watcher?.dispose();
    this.setSession(undefined);
    this.follower.clear();
    await vscode.window.tabGroups.close(stepTabs());
  }

  async showSelected(): Promise<void> {
    const [row] = this.view.tree.selection;
    if (row && !row.isLlvm) await this.goTo(row.index, true);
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
        const isStop = onlyLds() ? step.touchesLds : step.changed || !(skip || step.inLlvm);
        if (isStop || step.error || index === 0) return this.show(session, step, false);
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
    const before = this.session;
    const step = before?.stepAt(editor?.document.uri);
    if (!editor || !step)
      throw new Error(
        "Put the cursor on an op in a step's own text, which is the right side of its diff.",
      );
    this.follower.select(editor, step.index);
    const chosen = { from: step.index, line: editor.selection.active.line };
    await this.move(async (session) => {
      // A restart has carried the op over to the new text.
      const { from, line } = (session !== before && session.opened.resumed) || chosen;
      const [origin] = (await session.follow({ step: from, line }, null)).fileLines;
      if (origin === undefined) notify("info", "No line of the source is known to have made this.");
      else await goToLine(session.source.textDocument.uri, origin);
    }, chosen);
  }

  async copyCommand(row?: Row): Promise<void> {
    const step = await this.session?.step(row?.index ?? this.current);
    if (!step?.command) throw new Error("No command prints this step.");
    await vscode.env.clipboard.writeText(step.command);
  }

  private setSession(session: Session | undefined): void {
    this.session?.close();
    [this.session, this.current, this.isTouched] = [session, 0, false];
    if (session) this.texts.reload(session.opened.session);
    this.view.setSession(session);
    void vscode.commands.executeCommand("setContext", "ldsx.stepping", session !== undefined);
  }

  /** Every move starts from steps of the source as it is now. */
  private move(
    work: (session: Session) => Promise<void>,
    restart: Partial<RestartParams> = {},
  ): Promise<void> {
    this.moves = this.moves.then(async () => {
      const { session } = this;
      if (!session) return;
      this.moving = true;
      await vscode.window.withProgress({ location: { viewId: "ldsx.passes" } }, async () => {
        try {
          const current = await this.upToDate(session, restart);
          if (current) await work(current);
        } catch (error) {
          reportFailure(error);
        }
      });
      this.moving = false;
    });
    return this.moves;
  }

  /** The session, or a new one at the same step and op. None while the source gives no steps. */
  private async upToDate(
    old: Session,
    restart: Partial<RestartParams>,
  ): Promise<Session | undefined> {
    const { anchor } = this.follower;
    const at = { index: this.current, from: anchor?.step, line: anchor?.line, ...restart };
    const wasTouched = this.isTouched;
    const staleTabs = stepTabs();
    let session: Session | undefined;
    try {
      this.isTouched = false;
      session = await old.restarted(at);
    } catch (error) {
      if (wasCancelled(error)) throw error;
      this.isTouched = true;
      this.view.setSession(undefined);
      this.say(`No steps, until this is mended: ${messageOf(error)}`);
      await vscode.window.tabGroups.close(staleTabs, true);
      return undefined;
    }
    if (!session?.opened.resumed) {
      if (wasTouched) {
        this.view.setSession(old);
        this.view.setCurrent(this.current);
        this.say((await this.follower.trace(old, this.current)).message);
      }
      return old;
    }
    const { index, from, line } = session.opened.resumed;
    const touchedMeanwhile = this.isTouched;
    this.setSession(session);
    [this.current, this.isTouched] = [index, touchedMeanwhile];
    this.follower.resume({ step: from, line });
    const step = await session.step(index);
    // A step that is hidden behind its source must not come up while the user types there.
    const inView = staleTabs.find((tab) => tab.isActive);
    if (inView) {
      await this.show(session, step, !inView.group.isActive);
    } else {
      this.view.setCurrent(index);
      this.sayOf(step, (await this.follower.trace(session, index)).message);
    }
    const isStale = (tab: vscode.Tab) => !this.session?.stepAt(uriOfTab(tab));
    await vscode.window.tabGroups.close(stepTabs().filter(isStale), true);
    session.makeAll().catch(reportFailure);
    return session;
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
      // The failed line of a half-typed source is not the user's choice of op.
      if (stop === undefined || step.error) this.follower.rest({ step: step.index, line });
      else if (this.follower.select(editor, step.index))
        await this.follower.trace(session, step.index);
    }
    this.sayOf(step, followed.message);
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
      !this.isTouched &&
      !session.opened.isLog;
    if ((inStep || inSource) && this.follower.select(editor, inStep ? shown.index : null))
      this.retrace();
  }

  private sayOf(step: ReadyStep, otherwise: string): void {
    this.say(step.error ? `${step.name} failed: ${step.error.message}` : otherwise);
  }

  private say(message: string): void {
    if (this.session) this.view.tree.message = message;
  }
}
