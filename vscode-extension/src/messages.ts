import * as vscode from "vscode";
import { LSPErrorCodes, ResponseError } from "vscode-languageclient";

/** Notifications and prompts turn `[text](command:...)` into a link, even inside a name from IR. */
export function withoutLinks(text: string): string {
  return text.replaceAll("](", "]\u200b(");
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function wasCancelled(error: unknown): boolean {
  return (
    error instanceof vscode.CancellationError ||
    (error instanceof ResponseError && error.code === LSPErrorCodes.RequestCancelled)
  );
}

export function wasOvertakenByEdit(error: unknown): boolean {
  return error instanceof ResponseError && error.code === LSPErrorCodes.ContentModified;
}

const SHOW = {
  info: "showInformationMessage",
  warning: "showWarningMessage",
  error: "showErrorMessage",
} as const;

/** Shows a notification with buttons, and returns without waiting for the user. */
export function notify(
  level: keyof typeof SHOW,
  text: string,
  buttons: Record<string, () => unknown> = {},
): void {
  vscode.window[SHOW[level]](withoutLinks(text), ...Object.keys(buttons))
    .then((chosen) => chosen && buttons[chosen]?.())
    .then(undefined, reportFailure);
}

/** A failure that comes with ways out. */
export class Refusal extends Error {
  constructor(
    message: string,
    readonly buttons: Record<string, () => unknown>,
  ) {
    super(message);
  }
}

export function reportFailure(error: unknown): void {
  if (!wasCancelled(error)) {
    notify("error", messageOf(error), error instanceof Refusal ? error.buttons : {});
  }
}

export function formatBytes(count: number): string {
  return `${count.toLocaleString("en-US")} B`;
}
