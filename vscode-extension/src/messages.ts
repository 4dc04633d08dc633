import * as vscode from "vscode";
import { LSPErrorCodes, ResponseError } from "vscode-languageclient";

const PROGRESS_DELAY_MS = 400;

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

/** Shows cancellable progress, but only for work that lasts, so that quick work does not flash. */
export async function withLateProgress<Result>(
  title: string,
  work: (report: (message: string) => void, token: vscode.CancellationToken) => Promise<Result>,
): Promise<Result> {
  const cancellation = new vscode.CancellationTokenSource();
  let message: string | undefined;
  let shown: vscode.Progress<{ message?: string }> | undefined;
  const result = work((text) => {
    message = withoutLinks(text);
    shown?.report({ message });
  }, cancellation.token);
  const location = vscode.ProgressLocation.Notification;
  const options = { title: withoutLinks(title), location, cancellable: true };
  const timer = setTimeout(() => {
    void vscode.window.withProgress(options, (progress, token) => {
      (shown = progress).report({ message });
      token.onCancellationRequested(() => cancellation.cancel());
      return Promise.allSettled([result]);
    });
  }, PROGRESS_DELAY_MS);
  return result.finally(() => clearTimeout(timer));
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
