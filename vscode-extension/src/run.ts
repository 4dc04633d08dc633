/** Runs a kernel. After a timed run, the server puts the time in the kernel's lens. */

import * as vscode from "vscode";
import { LSPErrorCodes, ResponseError } from "vscode-languageclient";
import { notify, Refusal, withoutLinks } from "./messages";
import type { Argument, KernelParams } from "./protocol";
import type { Server } from "./server";

type Values = Record<string, string>;

export class Runner {
  private readonly reports = vscode.window.createOutputChannel("ldsx runs");
  /** What the user has typed for each kernel's arguments. */
  private readonly typed = new Map<string, Values>();

  constructor(
    private readonly server: Server,
    subscriptions: vscode.Disposable[],
  ) {
    subscriptions.push(this.reports);
  }

  /** Asks for the arguments that have no default, or with `review` offers them all. */
  async run(at: KernelParams, review: boolean): Promise<void> {
    if (!vscode.workspace.isTrusted) {
      throw new Refusal("ldsx does not run kernels in an untrusted workspace.", {
        "Manage Workspace Trust": () => vscode.commands.executeCommand("workbench.trust.manage"),
      });
    }
    const name = (await this.server.request("ldsx/status", at))?.kernel;
    if (name === undefined) throw new Error("This file has no kernel to run.");
    const kernel = { ...at, kernel: name };
    const wanted = await this.server.request("ldsx/arguments", kernel);
    // An edit to the signature forgets what was typed for the old one.
    const key = JSON.stringify([at.textDocument.uri, name, wanted.map((it) => [it.name, it.type])]);
    const values = this.typed.get(key) ?? (Object.create(null) as Values);
    this.typed.set(key, values);
    if (review) await reviewArguments(name, wanted, values);
    for (const argument of wanted) {
      if (argument.default === null && !values[argument.name]) await ask(argument, values);
    }
    await this.launch(kernel, values, false);
  }

  private async launch(
    kernel: KernelParams & { kernel: string },
    values: Values,
    force: boolean,
  ): Promise<void> {
    const given = Object.fromEntries(Object.entries(values).filter(([, value]) => value));
    const changeArguments = { "Arguments…": () => this.run(kernel, true) };
    const result = await this.server
      .requestWithProgress(`Running @${kernel.kernel}`, "ldsx/run", {
        ...kernel,
        arguments: given,
        force,
      })
      .catch((error: unknown) => {
        if (!(error instanceof ResponseError) || error.code !== LSPErrorCodes.RequestFailed)
          throw error;
        const canForce = (error.data as { canForce?: boolean } | undefined)?.canForce;
        throw new Refusal(
          error.message,
          canForce ? { "Run Anyway": () => this.launch(kernel, values, true) } : changeArguments,
        );
      });
    this.reports.appendLine(`${result.report.trimEnd()}\n${result.summary}\n`);
    const showReport = { "Show Report": () => this.reports.show(true) };
    if (result.cause === null)
      notify("info", result.summary, { ...showReport, ...changeArguments });
    else
      notify("warning", result.summary, {
        ...showReport,
        "Use a Remote GPU": () =>
          vscode.commands.executeCommand("workbench.action.openSettings", "ldsx.via"),
      });
  }
}

async function reviewArguments(kernel: string, wanted: Argument[], values: Values): Promise<void> {
  for (;;) {
    const rows = wanted.map((argument) => ({
      argument,
      label: `%${argument.name}`,
      description: values[argument.name] || (argument.default ?? "needs a value"),
      detail: argument.type,
    }));
    const chosen = await vscode.window.showQuickPick(
      [{ argument: undefined, label: "$(play) Run" }, ...rows],
      { placeHolder: `Run @${kernel}, or choose an argument to change` },
    );
    if (!chosen) throw new vscode.CancellationError();
    if (!chosen.argument) return;
    await ask(chosen.argument, values);
  }
}

async function ask(argument: Argument, values: Values): Promise<void> {
  const value = await vscode.window.showInputBox({
    title: `%${argument.name} : ${argument.type}`,
    prompt: withoutLinks(`For example, ${argument.example}`),
    value: values[argument.name] || (argument.default ?? argument.example),
    ignoreFocusOut: true,
  });
  if (value === undefined) throw new vscode.CancellationError();
  values[argument.name] = value.trim();
}
