// The part of the Python extension's API that ldsx uses. The environment starts as the
// workspace's .venv, and the command switches it to .other.
const vscode = require("vscode");

exports.activate = () => {
  const changed = new vscode.EventEmitter();
  const python = (name) =>
    vscode.Uri.joinPath(vscode.workspace.workspaceFolders[0].uri, name, "bin/python");
  let active = ".venv";
  vscode.commands.registerCommand("python.setInterpreter", () => {
    active = ".other";
    changed.fire({});
  });
  return {
    environments: {
      onDidChangeActiveEnvironmentPath: changed.event,
      getActiveEnvironmentPath: () => ({ id: active, path: python(active).fsPath }),
      resolveEnvironment: async ({ id }) => ({ executable: { uri: python(id) } }),
    },
  };
};
