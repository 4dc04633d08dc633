// Installs the packaged extension in a fresh code-server on loopback, and opens it in Chromium.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import process from "node:process";
import { URL } from "node:url";
import { chromium } from "playwright-core";
import which from "which";

export const ROOT = path.resolve(import.meta.dirname, "..");
export const TRITON_PYTHON =
  process.env.LDSX_PYTHON ?? path.resolve(ROOT, "../.tools/triton/bin/python");
export const TIMEOUT_MS = 60_000;
const NEVER_MS = 3_600_000;

const USER_SETTINGS = {
  "chat.disableAIFeatures": true,
  "editor.cursorBlinking": "solid",
  "editor.fontSize": 13,
  "editor.minimap.enabled": false,
  "editor.stickyScroll.enabled": false,
  "extensions.autoCheckUpdates": false,
  "extensions.autoUpdate": false,
  "files.autoSave": "off",
  "git.enabled": false,
  "json.schemaDownload.enable": false,
  "remote.autoForwardPorts": false,
  "security.workspace.trust.banner": "never",
  "security.workspace.trust.startupPrompt": "never",
  "telemetry.telemetryLevel": "off",
  "workbench.colorTheme": "Dark 2026",
  "workbench.enableExperiments": false,
  // The pointer rests where it last clicked, and a tooltip there would cover the next row.
  "workbench.hover.delay": NEVER_MS,
  "workbench.hover.reducedDelay": NEVER_MS,
  "workbench.preferredDarkColorTheme": "Dark 2026",
  "workbench.preferredLightColorTheme": "Light 2026",
  "workbench.reduceMotion": "on",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.startupEditor": "none",
};

const CHROMIUM_FLAGS = [
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-gpu",
  "--disable-lcd-text",
  "--disable-quic",
  "--disable-sync",
  "--no-first-run",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

export function findProgram(name, variable) {
  const found = which.sync(process.env[variable] || name, { nothrow: true });
  if (!found) throw new Error(`${name} was not found: put it on PATH, or name it in ${variable}.`);
  return path.resolve(found);
}

export function write(file, content, mode = 0o644) {
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, typeof content === "string" ? content : JSON.stringify(content), { mode });
}

/** The editor's PATH is `home`/bin and every folder of ours that holds no ldsx-lsp. */
export async function launch(home, folder, file) {
  const codeServer = findProgram("code-server", "LDSX_CODE_SERVER");
  const executablePath = findProgram("chromium", "LDSX_CHROMIUM");
  // conda's launcher takes `node` from PATH, and needs the one beside it.
  const folders = [path.dirname(codeServer), ...process.env.PATH.split(":")];
  const lacksServer = (each) => !fs.existsSync(path.join(each, "ldsx-lsp"));
  const env = {
    PATH: [`${home}/bin`, ...folders.filter(lacksServer)].join(":"),
    HOME: home,
    SHELL: "/bin/sh",
    EXTENSIONS_GALLERY: "{}",
    LDSX_PYTHON: TRITON_PYTHON,
    // No GPU is found, whatever this machine has.
    LDSX_HIP_LIBRARY: "/absent/libamdhip64.so",
    LDSX_CUDA_LIBRARY: "/absent/libcuda.so",
  };
  // Extensions get the PATH of a login shell, which /etc/profile may have reset.
  write(`${home}/.profile`, `export PATH="${env.PATH}"\n`);
  write(`${home}/config.yaml`, "auth: none\nbind-addr: 127.0.0.1:0\n");
  write(`${home}/data/User/settings.json`, USER_SETTINGS);
  write(`${home}/data/Machine/settings.json`, {});
  fs.cpSync(`${ROOT}/test/python`, `${home}/extensions/ms-python.python-0.0.0`, {
    recursive: true,
  });
  const paths = [
    "--config",
    `${home}/config.yaml`,
    "--user-data-dir",
    `${home}/data`,
    "--extensions-dir",
    `${home}/extensions`,
  ];
  execFileSync(codeServer, [...paths, "--install-extension", `${ROOT}/ldsx.vsix`], {
    env,
    timeout: TIMEOUT_MS,
  });

  const flags = ["--disable-telemetry", "--disable-update-check", "--disable-proxy"];
  const server = spawn(codeServer, [...paths, ...flags], {
    env,
    detached: true,
    stdio: ["ignore", "pipe", "ignore"],
  });
  const exited = once(server, "exit");
  const stopServer = () => server.exitCode ?? server.signalCode ?? process.kill(-server.pid);
  process.once("exit", stopServer);
  let browser;
  const close = async () => {
    await browser?.close();
    stopServer();
    await exited;
  };
  try {
    const url = await new Promise((resolve, reject) => {
      exited.then(() => reject(new Error("code-server exited before it listened.")), reject);
      server.stdout.on("data", (data) => {
        const match = /listening on (http:\/\/127\.0\.0\.1:\d+)/.exec(data);
        if (match) resolve(new URL(match[1]));
      });
    });
    browser = await chromium.launch({
      executablePath,
      args: CHROMIUM_FLAGS,
      ignoreDefaultArgs: ["--hide-scrollbars"],
    });
    const page = await browser.newPage({ viewport: { width: 1500, height: 940 }, locale: "en-US" });
    page.setDefaultTimeout(TIMEOUT_MS);
    url.searchParams.set("folder", folder);
    url.searchParams.set(
      "payload",
      JSON.stringify([["openFile", `vscode-remote://${url.host}${folder}/${file}`]]),
    );
    await page.goto(url.href);
    return { page, close };
  } catch (error) {
    await close();
    throw error;
  }
}
