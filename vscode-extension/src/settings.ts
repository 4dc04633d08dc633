import * as vscode from "vscode";

const FOR_SERVER = [
  "target",
  "block",
  "grid",
  "dynamic",
  "values",
  "pipeline",
  "opt",
  "llc",
  "cc",
  "ccFlags",
  "via",
  "python",
  "generalFeatures",
  "inlayHints",
  "codeLens",
];

export function settings(): vscode.WorkspaceConfiguration {
  return vscode.workspace.getConfiguration("ldsx");
}

/** Only the passes that touch LDS are listed and stepped to. */
export function onlyLds(): boolean {
  return settings().get("onlyLdsPasses", false);
}

/** Saves a setting for this workspace, or for the user if no folder is open. */
export async function saveSetting(key: string, value: string | true | undefined): Promise<void> {
  const forUser = vscode.workspace.workspaceFolders === undefined;
  await settings().update(key, value, forUser);
  // Removing it lets the user's or the machine's own value through, and only the default hides that.
  if (value === undefined && settings().get(key))
    await settings().update(key, settings().inspect(key)?.defaultValue, forUser);
}

export function serverSettings(): Record<string, unknown> {
  const { Light, HighContrastLight } = vscode.ColorThemeKind;
  const light = [Light, HighContrastLight].includes(vscode.window.activeColorTheme.kind);
  return {
    ...Object.fromEntries(FOR_SERVER.map((key) => [key, settings().get(key) ?? null])),
    pictures: "svg",
    theme: light ? "light" : "dark",
    trusted: vscode.workspace.isTrusted,
  };
}
