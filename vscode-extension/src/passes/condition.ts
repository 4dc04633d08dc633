import * as vscode from "vscode";
import type { Server } from "../server";

/** Asks where to stop. A form such as `appears:OP` is completed in a second box. */
export async function askCondition(server: Server): Promise<string | undefined> {
  const forms = await server.request("ldsx/conditions", {});
  const rows = forms.map(({ condition, description }) => ({ label: condition, description }));
  const other = {
    label: "Type a condition…",
    description: "such as finding:race",
    alwaysShow: true,
  };
  const form = await vscode.window.showQuickPick([...rows, other], {
    placeHolder: "Run passes until…",
    matchOnDescription: true,
  });
  if (!form) return undefined;
  const blank = form.label.search(/[A-Z]+$/);
  if (form !== other && blank < 0) return form.label;
  const value = form === other ? "" : form.label;
  return vscode.window.showInputBox({
    title: "Run passes until",
    prompt: form.description,
    value,
    valueSelection: [Math.max(blank, 0), value.length],
  });
}
