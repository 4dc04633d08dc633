import * as vscode from "vscode";
import { Cursor } from "./cursor";
import { MapPanel } from "./mapPanel";
import { reportFailure } from "./messages";
import { Stepper } from "./passes/stepper";
import type { Row } from "./passes/view";
import { Runner } from "./run";
import { Server } from "./server";
import { saveSetting } from "./settings";
import { createStatusItem, selectTarget } from "./status";

let running: Server | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const { subscriptions } = context;
  const server = (running = new Server(subscriptions));
  const cursor = new Cursor(server, subscriptions);
  const map = new MapPanel(server, cursor, context);
  const stepper = new Stepper(server, subscriptions);
  const runner = new Runner(server, subscriptions);
  subscriptions.push(createStatusItem(server, cursor));

  const commands: Record<string, (argument: unknown) => unknown> = {
    showMap: (lens) => map.show(cursor.kernel(lens)),
    selectTarget: () => selectTarget(server),
    runKernel: (lens) => runner.run(cursor.kernel(lens), false),
    runKernelWith: (lens) => runner.run(cursor.kernel(lens), true),
    showSteps: (lens) => stepper.start(cursor.kernel(lens)),
    openPassLog: (file) => stepper.openLog(file),
    showSelectedStep: () => stepper.showSelected(),
    nextStep: () => stepper.advance(1),
    previousStep: () => stepper.advance(-1),
    runUntil: () => stepper.runUntil(),
    restartSteps: () => stepper.restart(),
    toggleLlvmPasses: () => stepper.unfold(),
    showLdsPasses: () => saveSetting("onlyLdsPasses", true),
    showAllPasses: () => saveSetting("onlyLdsPasses", undefined),
    stopSteps: () => stepper.stop(),
    showOrigin: () => stepper.showOrigin(),
    copyStepCommand: (row) => stepper.copyCommand(row as Row | undefined),
    restartServer: () => server.start(true),
    showLog: () => server.log.show(),
  };
  for (const [name, action] of Object.entries(commands)) {
    const guarded = (argument: unknown) =>
      Promise.resolve(argument).then(action).catch(reportFailure);
    subscriptions.push(vscode.commands.registerCommand(`ldsx.${name}`, guarded));
  }
}

export async function deactivate(): Promise<void> {
  await running?.stop();
}
