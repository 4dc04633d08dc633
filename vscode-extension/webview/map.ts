/** The map panel's page. Text from IR enters it only as text nodes, or inside the server's SVG. */

import type { FromPage, ToPage } from "../src/panelMessages";
import type { Finding, MapResult, Status } from "../src/protocol";

/** The width of a column in the server's pictures, and of their two margins, in pixels. */
const CELL = 7.25;
const MARGINS = 24;
const MIN_COLUMNS = 48;
const MAX_COLUMNS = 140;

const TABS = ["Banks", "Timeline", "Findings"] as const;
type Tab = (typeof TABS)[number];

/** Its state is the tab that the user chose, if any. */
const host = acquireVsCodeApi<Tab>();
const send = (message: FromPage) => host.postMessage(message);

function element(tag: string, className: string, ...children: (Node | string)[]): HTMLElement {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

// These outlive a redraw, and so keep their scroll positions.
const above = element("section", "map");
const bar = element("nav", "");
const below = element("section", "");
bar.hidden = true;
document.body.append(above, bar, below);

function picture(svg: string | null, otherwise: string): Node {
  if (svg === null) return element("p", "notice", otherwise);
  return new DOMParser().parseFromString(svg, "image/svg+xml").documentElement;
}

function findingRow(finding: Finding, cursorLine: number | null): HTMLElement {
  const row = element(
    "button",
    `finding ${finding.severity}`,
    element("span", "code", `${finding.severity}: ${finding.code}`),
    element("span", "line", `line ${finding.line}`),
    element("span", "message", finding.message),
  );
  row.dataset.line = String(finding.line);
  row.classList.toggle("current", finding.line === cursorLine);
  return row;
}

/** An empty list is good news only of a kernel that was followed to its end. */
function withoutFindings({ verdict, isFinal, requires, reasons }: Status): string[] {
  const conditions = requires.map((requirement) => `That holds while ${requirement}.`);
  if (verdict === null) return ["Checking…"];
  if (verdict !== "faulty" && !isFinal) return ["No findings so far. Trying other values…"];
  if (verdict === "proved") return ["No findings, for any arguments or data.", ...conditions];
  if (verdict === "tested") return ["No findings in this kernel.", ...conditions, ...reasons];
  return [`This kernel is ${verdict}.`, ...reasons];
}

function configPicker({ config, configs }: Status): HTMLElement[] {
  if (configs.length < 2) return [];
  const picker = document.createElement("select");
  picker.ariaLabel = "Config";
  picker.append(...configs.map((title) => new Option(title, title, false, title === config)));
  picker.onchange = () => send({ config: picker.value });
  return [picker];
}

function detail({ pictures, findings, line, status }: MapResult, tab: Tab): Node[] {
  if (tab === "Banks") return [picture(pictures.banks, "No access with known addresses to draw.")];
  if (tab === "Timeline") return [picture(pictures.timeline, "No LDS traffic to draw.")];
  if (findings.length === 0)
    return withoutFindings(status).map((said) => element("p", "notice", said));
  return findings.map((finding) => findingRow(finding, line));
}

function draw(map: MapResult, file: string): void {
  const hasError = map.findings.some((finding) => finding.severity === "error");
  const shown = host.getState() ?? (hasError && map.pictures.timeline ? "Timeline" : "Banks");
  const tabs = TABS.map((tab) => {
    const button = element("button", "tab", tab);
    if (tab === "Findings" && map.findings.length > 0)
      button.append(element("span", "count", String(map.findings.length)));
    button.ariaPressed = String(tab === shown);
    button.onclick = () => {
      host.setState(tab);
      below.scrollTop = 0;
      draw(map, file);
      document.querySelector<HTMLElement>('[aria-pressed="true"]')?.focus();
    };
    return button;
  });
  above.replaceChildren(picture(map.pictures.map, ""));
  bar.replaceChildren(
    ...tabs,
    ...configPicker(map.status),
    element("span", "place", map.line === null ? file : `${file}:${map.line}`),
  );
  below.className = shown.toLowerCase();
  below.replaceChildren(...detail(map, shown));
}

window.addEventListener("message", ({ data }: MessageEvent<ToPage>) => {
  bar.hidden = below.hidden = "notice" in data;
  if ("map" in data) draw(data.map, data.file);
  else above.replaceChildren(element("p", "notice", data.notice));
});

document.addEventListener("click", ({ target }) => {
  const line = (target as Element).closest("[data-line]")?.getAttribute("data-line");
  if (line) send({ line: Number(line) });
});

let sentColumns = 0;
new ResizeObserver(() => {
  const room = Math.floor((above.clientWidth - MARGINS) / CELL);
  const columns = Math.min(Math.max(room, MIN_COLUMNS), MAX_COLUMNS);
  if (columns !== sentColumns) send({ columns: (sentColumns = columns) });
}).observe(above);
