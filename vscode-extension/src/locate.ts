/** Finds ldsx-lsp: the setting, else the active Python environment, PATH and ~/.local/bin. */

import * as os from "node:os";
import * as path from "node:path";
import { PVSC_EXTENSION_ID, PythonExtension } from "@vscode/python-extension";
import * as vscode from "vscode";
import which from "which";
import { Refusal } from "./messages";
import { settings } from "./settings";

const PROGRAM = "ldsx-lsp";
const INSTALL = "uv tool install .";

export async function locateServer(log: vscode.LogOutputChannel): Promise<string> {
  const configured = configuredProgram();
  const folders = [
    ...(configured ? [] : await pythonFolders()),
    ...(process.env.PATH ?? "").split(path.delimiter),
    // uv and pipx install here, and a Remote-SSH host often leaves it off PATH.
    path.join(os.homedir(), ".local", "bin"),
  ].filter((folder) => path.isAbsolute(folder));
  const searchPath = folders.join(path.delimiter);
  log.info(`Looking for ${configured ?? PROGRAM} in ${searchPath}`);
  const found = await which(configured ?? PROGRAM, { path: searchPath, nothrow: true });
  if (found) return found;

  const machine = vscode.env.remoteName ? ` on ${os.hostname()}` : "";
  const problem = configured
    ? `ldsx.serverPath names ${configured}, which is not a program${machine}.`
    : `${PROGRAM} was not found${machine}.`;
  throw new Refusal(`${problem} To install it, run "${INSTALL}" in a checkout of ldsx.`, {
    "Copy Command": () => vscode.env.clipboard.writeText(INSTALL),
    "Set Path": () =>
      vscode.commands.executeCommand("workbench.action.openSettings", "ldsx.serverPath"),
    "Try Again": () => vscode.commands.executeCommand("ldsx.restartServer"),
  });
}

function configuredProgram(): string | undefined {
  const written = settings()
    .get("serverPath", "")
    .replace(/^~(?=[\\/])/, () => os.homedir());
  if (!written) return undefined;
  if (path.isAbsolute(written) || written === path.basename(written)) return written;
  // The rest point into the workspace, even when the user's own settings say them.
  const folder = vscode.workspace.workspaceFolders?.[0]?.uri.fsPath;
  if (!folder || !vscode.workspace.isTrusted) return undefined;
  return path.resolve(folder, written.replace("${workspaceFolder}", "."));
}

/** Undefined in an untrusted workspace, whose own `.venv` may be the active environment. */
export async function pythonEnvironments(): Promise<PythonExtension["environments"] | undefined> {
  if (!vscode.workspace.isTrusted || !vscode.extensions.getExtension(PVSC_EXTENSION_ID))
    return undefined;
  // A Python extension that fails to start must not hide a server that is on PATH.
  return (await PythonExtension.api().catch(() => undefined))?.environments;
}

async function activePython(): Promise<string | undefined> {
  const environments = await pythonEnvironments();
  const active = environments?.getActiveEnvironmentPath(vscode.workspace.workspaceFolders?.[0]);
  return active && (await environments?.resolveEnvironment(active))?.executable.uri?.fsPath;
}

async function pythonFolders(): Promise<string[]> {
  const python = await activePython();
  return python ? [path.dirname(python), path.join(path.dirname(python), "Scripts")] : [];
}

/** The folder of the active environment, where the server looks for the user's Triton. */
export async function activeEnvironment(): Promise<string | undefined> {
  const python = await activePython();
  return python && path.dirname(path.dirname(python));
}
