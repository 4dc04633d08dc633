/** The status item, and the target picker behind it. */

import * as vscode from "vscode";
import { type Cursor, kernelAtCursor, latestOnly } from "./cursor";
import { formatBytes } from "./messages";
import type { Status } from "./protocol";
import type { Server } from "./server";
import { saveSetting, settings } from "./settings";

const ICONS = {
  faulty: "error",
  proved: "verified",
  tested: "pass",
  incomplete: "question",
  pending: "chip",
};
const MOST_REASONS = 5;

export function createStatusItem(server: Server, cursor: Cursor): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Right, 200);
  item.name = "LDS Use";
  const refresh = latestOnly(
    async (token) => {
      const editor = cursor.editor;
      const status =
        editor && vscode.window.visibleTextEditors.includes(editor)
          ? await server.request("ldsx/status", kernelAtCursor(editor), token)
          : null;
      if (token.isCancellationRequested) return;
      if (status) showStatus(item, status);
      else item.hide();
    },
    (message) => {
      item.text = "$(warning) ldsx";
      item.tooltip = `${message}\nClick to restart the server.`;
      item.command = "ldsx.restartServer";
      item.backgroundColor = new vscode.ThemeColor("statusBarItem.warningBackground");
      item.show();
    },
  );
  refresh();
  return vscode.Disposable.from(item, cursor.onChanged(refresh));
}

function showStatus(item: vscode.StatusBarItem, status: Status): void {
  const assumed = (is: boolean) => (is ? " (assumed)" : "");
  const origin = settings().get("target") ? " (from ldsx.target)" : assumed(status.targetAssumed);
  const overflows = (status.totalBytes ?? 0) > status.limitBytes;
  const isProving = status.verdict !== "faulty" && !status.isFinal;
  const verdict = status.verdict ? ` · ${isProving ? "proving…" : status.verdict}` : "";
  const reasons = [...new Set([status.unknown ?? [], status.reasons].flat())];
  const label = status.label.replace(status.target, `$&${assumed(status.targetAssumed)}`);
  item.text = `$(${overflows ? "error" : ICONS[(!isProving && status.verdict) || "pending"]}) ${label}${verdict}`;
  item.tooltip = [
    `${status.name} on ${status.target}${origin}`,
    ...(status.configs.length > 1 ? [`Config: ${status.config}`] : []),
    `Block: ${status.block.join(" × ")}${assumed(status.blockAssumed)}`,
    `Workgroups per CU: ${status.workgroupsPerCu ?? "unknown"}`,
    ...status.requires.map((requirement) => `The verdict holds while ${requirement}`),
    ...reasons.slice(0, MOST_REASONS).map((reason) => `Not followed: ${reason}`),
    "Click to change the target.",
  ].join("\n");
  item.command = "ldsx.selectTarget";
  item.backgroundColor = overflows
    ? new vscode.ThemeColor("statusBarItem.errorBackground")
    : undefined;
  item.show();
}

export async function selectTarget(server: Server): Promise<void> {
  const current = settings().get("target", "");
  const mark = (name: string) => (name === current ? "$(check)" : "$(blank)");
  const chips = (await server.request("ldsx/targets", {})).map((target) => ({
    name: target.name,
    label: `${mark(target.name)} ${target.name}`,
    description: [
      target.products,
      `${formatBytes(target.limitBytes)} of LDS`,
      `wave ${target.wave}`,
    ]
      .filter(Boolean)
      .join(" · "),
  }));
  const automatic = {
    name: undefined,
    label: `${mark("")} Automatic`,
    description: "the file's own target, else the first chip that its ops allow",
  };
  const chosen = await vscode.window.showQuickPick([automatic, ...chips], {
    placeHolder: "The chip to map, check and lower for",
    matchOnDescription: true,
  });
  if (chosen) await saveSetting("target", chosen.name);
}
