/** The part of docs/protocol.md that the extension uses. */

import type { Position } from "vscode-languageclient";

export const STEP_SCHEME = "ldsx-step";
export const IR_LANGUAGES = ["mlir", "llvm"];

export interface KernelParams {
  textDocument: { uri: string };
  kernel?: string;
  position?: Position;
  config?: string;
}

export interface Target {
  name: string;
  products: string;
  wave: number;
  limitBytes: number;
}

export type Verdict = "faulty" | "proved" | "tested" | "incomplete";

export interface Status {
  kernel: string;
  target: string;
  targetAssumed: boolean;
  block: number[];
  blockAssumed: boolean;
  totalBytes: number | null;
  limitBytes: number;
  workgroupsPerCu: number | null;
  label: string;
  /** Why there is no total. */
  unknown: string | null;
  /** Null until the kernel has been verified and checked. */
  verdict: Verdict | null;
  /** False while other values and the proof are still to come. */
  isFinal: boolean;
  requires: string[];
  reasons: string[];
  name: string;
  config: string;
  configs: string[];
}

export interface Finding {
  code: string;
  severity: "error" | "warning" | "note";
  line: number;
  message: string;
}

export interface MapResult {
  status: Status;
  findings: Finding[];
  line: number | null;
  pictures: { map: string; banks: string | null; timeline: string | null };
}

interface PendingStep {
  index: number;
  name: string;
  uri: string;
  /** It is one of LLVM's own passes. */
  inLlvm: boolean;
  ready: false;
}

export interface ReadyStep extends Omit<PendingStep, "ready"> {
  ready: true;
  beforeUri: string | null;
  kind: "source" | "pass" | "repair" | "llvm" | "llvm-pass" | "isa" | "dump";
  language: "mlir" | "llvm" | "mir" | "isa";
  detail: string;
  changed: boolean;
  /** Null unless it was asked for. */
  touchesLds: boolean | null;
  ops: number;
  opChanges: Record<string, number>;
  ldsBytes: number | null;
  seconds: number | null;
  error: { message: string; line: number | null } | null;
  notes: string[];
  command: string | null;
}

export type Step = PendingStep | ReadyStep;

export interface StepsResult {
  session: number;
  version: number | null;
  kernel: string | null;
  isLog: boolean;
  /** Whether LLVM's passes are among the steps; null if they cannot be. */
  llvm: boolean | null;
  steps: Step[];
  /** After a restart, where the step and the op are now. */
  resumed: { index: number; from: number | null; line: number } | null;
}

export interface RestartParams {
  index: number;
  from?: number | null;
  line?: number;
  force?: boolean;
  llvm?: boolean;
}

export interface Followed {
  lines: number[];
  /** The one that does the op's work. */
  line: number | null;
  fileLines: number[];
  location: string | null;
}

export interface Argument {
  name: string;
  type: string;
  default: string | null;
  example: string;
}

export interface RunResult {
  summary: string;
  report: string;
  cause: string | null;
}

type InSession = Pick<StepsResult, "session">;

/** Each request's parameters, then its result. */
export interface Requests {
  "ldsx/targets": [object, Target[]];
  "ldsx/status": [KernelParams, Status | null];
  "ldsx/map": [KernelParams & { theme: "editor"; width: number }, MapResult | null];
  "ldsx/steps": [KernelParams, StepsResult];
  "ldsx/restartSteps": [InSession & RestartParams, StepsResult | null];
  "ldsx/step": [InSession & { index: number; lds: boolean }, ReadyStep];
  "ldsx/stepText": [{ uri: string }, { text: string }];
  "ldsx/follow": [InSession & { from: number | null; line: number; to: number | null }, Followed];
  "ldsx/runUntil": [
    InSession & { condition: string; from: number },
    { step: ReadyStep; message: string; lines: number[] } | null,
  ];
  "ldsx/conditions": [object, { condition: string; description: string }[]];
  "ldsx/arguments": [KernelParams, Argument[]];
  "ldsx/run": [KernelParams & { arguments: Record<string, string>; force: boolean }, RunResult];
}
