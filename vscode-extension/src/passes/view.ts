/** The Passes view: one row for each step, with what it changed. */

import * as path from "node:path";
import * as vscode from "vscode";
import { formatBytes } from "../messages";
import type { ReadyStep, Step } from "../protocol";
import { onlyLds } from "../settings";
import type { Session } from "./session";

/** A step's row, or with `change` one of its children. */
export interface Row {
  index: number;
  change?: [op: string, count: number];
  /** It is no step, but holds LLVM's own passes. */
  isLlvm?: boolean;
}

const KIND_ICONS = {
  source: "file-code",
  pass: "git-commit",
  dump: "git-commit",
  repair: "wrench",
  llvm: "code",
  "llvm-pass": "git-commit",
  isa: "chip",
};

/** What a side bar of the default width shows. The editor cuts a row's end, where the counts are. */
const ROW_COLUMNS = 30;
const INDENT_COLUMNS = 2;
const SHORTEST_NAME = 14;

export class PassesView implements vscode.TreeDataProvider<Row> {
  private readonly changed = new vscode.EventEmitter<Row | undefined>();
  readonly onDidChangeTreeData = this.changed.event;
  readonly tree = vscode.window.createTreeView("ldsx.passes", { treeDataProvider: this });
  private steps: Step[] = [];
  private rows: Row[] = [];
  /** The row that holds LLVM's own passes. It stands before the ISA. */
  private llvm: Row | undefined;
  private isUnfolded = false;
  private current = 0;
  private subject: string | undefined;

  setSession(session: Session | undefined): void {
    this.steps = session?.steps ?? [];
    this.rows = this.steps.map((_, index) => ({ index }));
    const llvm = session?.opened.llvm ?? null;
    this.llvm = llvm === null ? undefined : { index: this.steps.length - 1, isLlvm: true };
    this.isUnfolded = llvm === true;
    this.subject = session && subjectOf(session);
    this.tree.message = undefined;
    session?.onStepMade((index) => this.redraw(index));
    this.redrawAll();
  }

  /** Marks the step that is showing, and opens the view only if `open` asks. */
  setCurrent(index: number, open = false): void {
    const before = this.current;
    this.current = index;
    this.redraw(before);
    this.redraw(index);
    const row = this.rows[index];
    // A reveal waits for the redraw, and fails harmlessly if the session ends meanwhile.
    if (row && (open || this.tree.visible)) this.tree.reveal(row).then(undefined, () => undefined);
  }

  redrawAll(): void {
    this.changed.fire(undefined);
  }

  private redraw(index: number): void {
    const row = this.rows[index];
    if (onlyLds()) this.redrawAll();
    else if (row) this.changed.fire(this.getParent(row) ?? row);
  }

  getParent(row: Row): Row | undefined {
    if (row.change) return this.rows[row.index];
    return !row.isLlvm && this.steps[row.index]?.inLlvm ? this.llvm : undefined;
  }

  getChildren(row?: Row): Row[] {
    if (!row || row.isLlvm) {
      const rows = this.rows.filter((each) => this.getParent(each) === row && this.isListed(each));
      return !row && this.llvm ? [...rows.slice(0, -1), this.llvm, ...rows.slice(-1)] : rows;
    }
    const step = this.steps[row.index];
    if (row.change || !step?.ready) return [];
    return Object.entries(step.opChanges).map((change) => ({ index: row.index, change }));
  }

  /** Most of LLVM's passes change nothing. */
  private isListed({ index }: Row): boolean {
    const step = this.steps[index];
    if (index === this.current || index === 0 || index === this.steps.length - 1) return true;
    if (!step?.ready) return !step?.inLlvm && !onlyLds();
    return (
      Boolean(step.error) || (onlyLds() ? step.touchesLds === true : step.changed || !step.inLlvm)
    );
  }

  private llvmItem(): vscode.TreeItem {
    const { Collapsed, Expanded } = vscode.TreeItemCollapsibleState;
    const item = new vscode.TreeItem("LLVM's passes", this.isUnfolded ? Expanded : Collapsed);
    const own = this.steps.filter((step) => step.inLlvm);
    const changed = own.filter((step) => step.ready && step.changed);
    item.id = `${this.steps[0]?.uri}#llvm`;
    item.description = this.isUnfolded && `${changed.length} of ${own.length} change it`;
    item.iconPath = icon("layers", "charts.blue");
    return item;
  }

  getTreeItem({ index, change, isLlvm }: Row): vscode.TreeItem {
    if (isLlvm) return this.llvmItem();
    if (change) {
      const [op, count] = change;
      return {
        label: op,
        description: signed(count),
        iconPath: count > 0 ? icon("add", "charts.green") : icon("remove", "charts.red"),
      };
    }
    const step = this.steps[index];
    const item = new vscode.TreeItem(step?.name ?? "");
    item.id = step?.uri;
    // No arguments: a redraw would discard them, and fail a click that is on its way.
    item.command = { title: "Show Step", command: "ldsx.showSelectedStep" };
    item.iconPath = icon("circle-small", "disabledForeground");
    if (step?.ready) {
      const previous = this.steps[index - 1];
      const lds = ldsChange(step, previous?.ready ? previous.ldsBytes : null);
      const counts = summaryOf(step);
      const room = ROW_COLUMNS - counts.length - Number(step.inLlvm) * INDENT_COLUMNS;
      item.label = shortened(step.name, Math.max(room, SHORTEST_NAME));
      item.description = [counts, lds, index === 0 && this.subject].filter(Boolean).join(" · ");
      item.accessibilityInformation = { label: `${step.name} ${item.description}` };
      item.tooltip = tooltipOf(step);
      item.iconPath = iconOf(step, lds !== undefined);
      item.contextValue = step.command === null ? undefined : "printable";
      if (Object.keys(step.opChanges).length > 0)
        item.collapsibleState = vscode.TreeItemCollapsibleState.Collapsed;
    }
    if (index === this.current && !(step?.ready && step.error)) {
      item.iconPath = icon("debug-stackframe", "debugIcon.breakpointCurrentStackframeForeground");
    }
    return item;
  }
}

function subjectOf({ opened, source }: Session): string {
  const file = path.posix.basename(vscode.Uri.parse(source.textDocument.uri).path);
  return opened.isLog || !opened.kernel ? file : `@${opened.kernel}`;
}

function shortened(name: string, most: number): string {
  const head = Math.floor((most - 1) / 3);
  return name.length <= most ? name : `${name.slice(0, head)}…${name.slice(head + 1 - most)}`;
}

function icon(name: string, colour?: string): vscode.ThemeIcon {
  return new vscode.ThemeIcon(name, colour ? new vscode.ThemeColor(colour) : undefined);
}

function iconOf(step: ReadyStep, changesLds: boolean): vscode.ThemeIcon {
  if (step.error) return icon("error", "list.errorForeground");
  if (changesLds) return icon("database", "charts.purple");
  if (step.changed || step.index === 0) return icon(KIND_ICONS[step.kind], "charts.blue");
  return icon("dash", "disabledForeground");
}

function signed(count: number): string {
  return count < 0 ? `−${-count}` : `+${count}`;
}

function ldsChange({ ldsBytes }: ReadyStep, before: number | null): string | undefined {
  if (before === null || ldsBytes === null || before === ldsBytes) return undefined;
  return `LDS ${formatBytes(before)} → ${formatBytes(ldsBytes)}`;
}

function summaryOf(step: ReadyStep): string {
  if (step.error) return "failed";
  if (step.index === 0 || step.beforeUri === null) return sizeOf(step);
  if (!step.changed) return "no change";
  const counts = Object.values(step.opChanges);
  const totals = [counts.filter((count) => count > 0), counts.filter((count) => count < 0)]
    .filter((side) => side.length > 0)
    .map((side) => signed(side.reduce((sum, count) => sum + count)));
  return totals.join(" ") || "changed";
}

function sizeOf(step: ReadyStep): string {
  return `${step.ops.toLocaleString("en-US")} ${step.language === "mlir" ? "ops" : "instructions"}`;
}

function tooltipOf(step: ReadyStep): string {
  const facts = [
    sizeOf(step),
    step.ldsBytes !== null && `${formatBytes(step.ldsBytes)} of LDS`,
    step.seconds !== null && `compiled in ${(step.seconds * 1000).toFixed(1)} ms`,
  ];
  const lines = [
    `${step.index}. ${step.detail || step.name}`,
    step.error?.message ?? facts.filter(Boolean).join(" · "),
    ...step.notes,
  ];
  return lines.join("\n");
}
