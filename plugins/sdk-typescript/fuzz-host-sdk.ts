/**
 * Write test actions for fuzz-host in TypeScript.
 *
 * A failed assertion, a skip, or an error reply that was not asked for ends the check and never
 * returns. The host then starts the action again for the checks that are left. Nothing is awaited:
 * each call returns with its reply.
 */

import { Command, type Entry, sleep as wait } from "fuzz-host:plugin/agentuity@1.1.0";
import * as host from "fuzz-host:plugin/check@1.1.0";
import * as drawn from "fuzz-host:plugin/draw@1.1.0";
import type { Action as Listed } from "fuzz-host:plugin/plugin@1.1.0";

/** What sort of bug a failure is. The first three have a high priority, and the last two a low one. */
export type Kind =
  | "crash"
  | "corrupt-data"
  | "inconsistent-state"
  | "wrong-exit-code"
  | "malformed-reply"
  | "silent-failure"
  | "unresponsive"
  | "unexplained-timeout"
  | "vague-error";

/** Something beyond its own sandbox that an action needs. The user must grant it too. */
export type Grant = "network" | "org-read" | "create" | "file" | "port";

/** How an assertion judges a reply. wit/plugin.wit describes it, at `judge`. */
export type Judgement = { one_of: unknown[]; call?: number } & (
  | { of: "success" | "server-error" | "exit-status" | "stdout" | "log" | "download" }
  | { of: "field" | "count"; path: string[] }
  | { of: "items"; path: string[]; key: string; value: unknown; field: string }
);

/** A command's parameters, by their names in the command table. An array repeats its parameter. */
export type Values = Record<string, string | number | boolean | string[] | undefined>;

export interface CallOptions {
  /** The call only sets up or observes, so the host may send it by a faster way than the CLI. */
  incidental?: boolean;
  /** A command inside the sandbox changes nothing, so a case can do without it. */
  onlyObserves?: boolean;
}

export interface Execution {
  executionId: string;
  status: string;
  exitCode?: number;
  /** Both streams. The next two are missing where the service combines them. */
  output: string;
  stdout?: string;
  stderr?: string;
}

export interface Refusal {
  message: string;
  status: number | null;
  tag: string | null;
}

/** wit/plugin.wit describes each field, at `run-action`. */
export interface Context {
  sandbox_id: string;
  sandbox_name: string;
  region: string;
  runtime: string;
  runtimes: string[];
  folder: string;
  prefix: string;
  driver: string;
  cli_version: string | null;
  local: boolean;
}

export interface Check {
  /** A letter, then up to 31 letters, digits, `-` or `_`. */
  name: string;
  /** What should hold. */
  claim: string;
  /** Who says so. Without this, a failure is a bug of low priority. */
  promisedBy?: string;
  run(step: Step): void;
}

export interface Action {
  id: string;
  category: string;
  description: string;
  grants?: Grant[];
  /** They run in this order. Each must pass whichever of the others have run. */
  checks: [Check, ...Check[]];
}

/** Random values that the host records, and so can replay and shrink. */
export const draw = {
  /** From `min` to `max`, both included. Neither may be negative. */
  integer: (min: number, max: number): number => Number(drawn.integer(BigInt(min), BigInt(max))),
  boolean: (probability = 0.5): boolean => drawn.boolean(probability),
  bytes: (minLength: number, maxLength: number): Uint8Array => drawn.bytes(minLength, maxLength),
  /** Characters of `alphabet`, whose first is the simplest. */
  text: (alphabet: string, minLength: number, maxLength: number): string => drawn.text(alphabet, minLength, maxLength),
  oneOf: <T>(choices: [T, ...T[]]): T => choices[draw.integer(0, choices.length - 1)] as T,
};

/** Records a surprise that is no bug. The check goes on. */
export function note(text: string): void {
  host.note(text);
}

export function skip(reason: string): never {
  host.skip(reason);
  throw new Error("the host ends the check at a skip");
}

export function sleep(milliseconds: number): void {
  wait(BigInt(Math.round(milliseconds)));
}

/** Tests each kind of input, so that one which fails hides no other. */
export function eachInput<T>(kinds: Record<string, T>, test: (value: T) => unknown): void {
  for (const [kind, value] of Object.entries(kinds)) {
    if (host.beginInput(kind)) {
      mustNotBeAsync(test(value));
      host.end();
    }
  }
}

/** What follows an `await` would never run, and the check would pass untested. */
function mustNotBeAsync<T>(result: T): T {
  if (result instanceof Promise) {
    throw new Error("a check cannot be async; calls return their replies, so await nothing");
  }
  return result;
}

/** What an assertion reports. The label is the task's title, so keep drawn values out of it. */
export class Failure {
  constructor(
    readonly kind: Kind,
    readonly label: string,
  ) {}

  /** `judged` lets the bug's script give a verdict without fuzz-host. */
  unless(holds: boolean, expected: string, actual: unknown, judged?: Judgement): void {
    if (judged && !holds) {
      host.judge(JSON.stringify(judged));
    }
    host.assert(holds, this.label, this.kind, expected, holds ? "" : show(actual));
  }

  /** Compares text, numbers, bytes, arrays and plain objects by what they hold, and sets and maps in order. */
  unlessEqual<T>(expected: T, actual: T | undefined, judged?: Judgement): void {
    this.unless(show(expected) === show(actual), show(expected), actual, judged);
  }
}

/** The same text for equal values, whatever the order of their keys. */
function show(value: unknown): string {
  const plain = (_: string, it: unknown): unknown => {
    // Under jco's default engine, bytes from the host fail `instanceof Uint8Array`.
    if (ArrayBuffer.isView(it) || it instanceof Set || it instanceof Map) {
      return [...(it as Iterable<unknown>)];
    }
    const isRecord = typeof it === "object" && it !== null && !Array.isArray(it);
    return isRecord ? Object.fromEntries(Object.entries(it).sort(([a], [b]) => (a < b ? -1 : 1))) : it;
  };
  return JSON.stringify(value, plain) ?? "nothing";
}

/** One execution of one check, with a folder and names that are its alone. */
export class Step {
  private hasFolder = false;

  constructor(
    readonly context: Context,
    private readonly suffix: string,
    private readonly made: Map<string, unknown>,
  ) {}

  /** A name for a variable or a checkpoint. */
  name(ending: string): string {
    return `${this.context.prefix}${this.suffix}_${ending}`;
  }

  /** A path in the check's folder, which the first call makes. */
  path(relative: string): string {
    const folder = `${this.context.folder}_${this.suffix}`;
    if (!this.hasFolder) {
      this.hasFolder = true;
      this.run("fs mkdir", { path: folder, parents: true }, { incidental: true });
    }
    return `${folder}/${relative}`;
  }

  /** What the set-up of this name has made. The first check that asks runs `make`. */
  shared<T>(name: string, make: (step: Step) => T): T {
    host.beginSetUp(name);
    if (!this.made.has(name)) {
      this.made.set(name, mustNotBeAsync(make(new Step(this.context, name.replaceAll("-", "__"), this.made))));
    }
    host.end();
    return this.made.get(name) as T;
  }

  /** Runs a row of the command table, and gives its JSON. An error reply is a bug. */
  run<T = Record<string, unknown>>(command: string, values: Values = {}, options: CallOptions = {}): T {
    const reply = send(command, values, (call) => {
      if (options.incidental) {
        call.incidental();
      }
      if (options.onlyObserves) {
        call.onlyObserves();
      }
    });
    return JSON.parse(reply.json ?? "{}");
  }

  /** Runs a command that may fail, and gives its error, or `undefined` if it succeeds. */
  refusal(command: string, values: Values = {}): Refusal | undefined {
    const { error } = send(command, values, (call) => call.expectFailure());
    return error ? JSON.parse(error) : undefined;
  }

  /** Runs a program in the sandbox, with no shell. A non-zero exit is a reply, not an error. */
  exec(argv: [string, ...string[]], options: CallOptions = {}): Execution {
    return this.run<Execution>("exec", { argv }, options);
  }

  write(path: string, content: Uint8Array): void {
    send("fs cp in", { path }, (call) => call.attach({ path: "file", kind: "file", mode: 0o644, content }));
  }

  read(path: string): Uint8Array | undefined {
    return send("fs cp out", { path }).entries[0]?.content;
  }
}

interface Answer {
  json: string | undefined;
  error: string | undefined;
  entries: Entry[];
}

function send(name: string, values: Values, prepare?: (call: Command) => void): Answer {
  const call = new Command(name);
  for (const [parameter, value] of Object.entries(values)) {
    for (const item of [value].flat()) {
      if (item !== undefined && item !== false) {
        call.set(parameter, String(item));
      }
    }
  }
  prepare?.(call);
  const pending = call.start();
  const reply = pending.wait();
  const answer = { json: reply.json(), error: reply.error(), entries: reply.entries() };
  // The host limits open handles, and the garbage collector would free these too late.
  for (const handle of [reply, pending, call]) {
    handle[Symbol.dispose]();
  }
  return answer;
}

/** The two functions that a plugin exports. */
export function plugin(...actions: Action[]): {
  listActions(): Listed[];
  runAction(id: string, context: string): void;
} {
  return {
    listActions: () =>
      actions.map(({ id, category, description, grants = [], checks }) => ({
        id,
        category,
        description,
        grants,
        attributes: checks.map(({ name, claim, promisedBy }) => [
          "check",
          JSON.stringify({ name, claim, source: promisedBy ?? null }),
        ]),
      })),
    runAction(id, context) {
      const made = new Map<string, unknown>();
      for (const [index, check] of actions.find((it) => it.id === id)?.checks.entries() ?? []) {
        if (host.begin(check.name)) {
          mustNotBeAsync(check.run(new Step(JSON.parse(context), `c${index + 1}`, made)));
          host.end();
        }
      }
    },
  };
}
