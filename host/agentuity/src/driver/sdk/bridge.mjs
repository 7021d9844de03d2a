// Calls the methods of SandboxClient that fuzz-host names, and says what came of them. It knows no
// command itself. Each line of stdin and stdout is one JSON document.
//
// Node 20 cannot run TypeScript, so the types are in comments, which tsc checks.

import { AsyncLocalStorage } from "node:async_hooks";
import { createInterface } from "node:readline";
import { Readable, Writable } from "node:stream";
import { pathToFileURL } from "node:url";

/**
 * @typedef {{ module: string, key: string, maxBytes: number, maxMemoryBytes: number }} Settings
 * @typedef {{ id: number, url: string, org: string, region: string, sandbox: string | null, chain: [string, unknown[]][] }} Request
 * @typedef {{ status: number, isWrite: boolean, isStream: boolean }} Setback
 * @typedef {{ ended: AbortController, setbacks: Setback[], sinks: Record<string, Buffer[]>, bytes: number }} Call
 * @typedef {Record<string, (...values: unknown[]) => Promise<unknown>>} Methods
 */

/** Far more than are ever live at once. Forgetting one only costs a request. */
const MAX_SANDBOXES = 1024;

/** @type {AsyncLocalStorage<Call>} */
const current = new AsyncLocalStorage();
/** @type {Map<number, Call>} */
const calls = new Map();
/** @type {Map<string, unknown>} */
const sandboxes = new Map();

const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
/** @type {Settings} */
const settings = JSON.parse((await lines.next()).value);

/** @param {unknown} document */
function say(document) {
  // A lone surrogate is valid in JavaScript, and not in the host's JSON.
  const wellFormed = (/** @type {string} */ _, /** @type {unknown} */ it) =>
    typeof it === "string" ? it.toWellFormed() : it;
  process.stdout.write(`${JSON.stringify(document, wellFormed)}\n`);
}

// The SDK repeats some requests and drops others without a word, and leaves polls open after a
// call. This notes the first two, and ends the last with their call.
const realFetch = globalThis.fetch;
globalThis.fetch = async (url, options = {}) => {
  const call = current.getStore();
  if (!call) {
    return realFetch(url, options);
  }
  const signal = AbortSignal.any([call.ended.signal, options.signal ?? call.ended.signal]);
  const isWrite = (options.method ?? "GET") !== "GET";
  const isStream = !new Headers(options.headers).has("user-agent");
  const note = (/** @type {number} */ status) => call.setbacks.push({ status, isWrite, isStream });
  try {
    const response = await realFetch(url, { ...options, signal });
    // A stream is not asked for again, so the service's own refusal of one is left to be judged.
    const isFinal = isStream && response.headers.has("x-session-id");
    if (response.status === 429 || ([502, 503].includes(response.status) && !isFinal)) {
      note(response.status);
    }
    return response;
  } catch (error) {
    if (!signal.aborted) {
      note(503);
    }
    throw error;
  }
};

/**
 * @param {Call} call
 * @param {Buffer[]} chunks
 * @param {Uint8Array} chunk
 */
function keep(call, chunks, chunk) {
  call.bytes += chunk.length;
  if (call.bytes > settings.maxBytes) {
    call.ended.abort();
  } else {
    chunks.push(Buffer.from(chunk));
  }
}

/**
 * Makes the values that JSON cannot hold from the markers that stand for them.
 * @param {Call} call
 * @param {unknown} value
 * @returns {unknown}
 */
function revive(call, value) {
  if (!Array.isArray(value)) {
    const isRecord = typeof value === "object" && value !== null;
    return isRecord ? Object.fromEntries(Object.entries(value).map(([key, it]) => [key, revive(call, it)])) : value;
  }
  const [marker, text, ms] = value;
  switch (marker) {
    case "\0bytes":
      return Buffer.from(text, "base64");
    case "\0signal": {
      const controller = new AbortController();
      setTimeout(() => controller.abort(), ms);
      return controller.signal;
    }
    case "\0source": {
      const source = new Readable({ read() {} });
      setTimeout(() => {
        source.push(Buffer.from(text));
        source.push(null);
      }, ms);
      return source;
    }
    case "\0sink": {
      /** @type {Buffer[]} */
      const chunks = [];
      call.sinks[text] = chunks;
      // A chunk counts once it is written, so that an SDK which does not wait for that loses it.
      return new Writable({
        highWaterMark: 1,
        write(chunk, _, done) {
          const finish = () => {
            keep(call, chunks, chunk);
            done();
          };
          ms > 0 ? setTimeout(finish, chunks.length === 0 ? ms : 0) : finish();
        },
      });
    }
    default:
      return value.map((it) => revive(call, it));
  }
}

/**
 * @param {Call} call
 * @param {Request} request
 */
async function perform(call, { url, org, region, sandbox, chain }) {
  // The constructor reads it, to find the stream service.
  process.env.AGENTUITY_REGION = region;
  const client = new sdk.SandboxClient({ apiKey: settings.key, url, orgId: org });
  /** @type {unknown} */
  let value = client;
  if (sandbox !== null) {
    value = sandboxes.get(sandbox) ?? (await client.connect(sandbox));
  }
  const remember = () => {
    if (typeof value === "object" && value !== null && "execute" in value && "id" in value) {
      if (sandboxes.size === MAX_SANDBOXES) {
        sandboxes.clear();
      }
      sandboxes.set(String(value.id), value);
    }
  };
  remember();
  for (const [method, values] of chain) {
    value = await /** @type {Methods} */ (value)[method](...values.map((it) => revive(call, it)));
    remember();
  }
  if (value instanceof ReadableStream) {
    call.sinks.file = [];
    for await (const chunk of value) {
      keep(call, call.sinks.file, chunk);
    }
    return null;
  }
  return value ?? null;
}

/** @param {unknown} thrown */
function describe(thrown) {
  const { _tag, name, message, status, sessionId, issues, cause } = Object(thrown);
  const reasons = _tag === "ValidationInputError" ? issues.map((/** @type {Error} */ it) => it.message) : [];
  // An abort comes wrapped if it strikes a request of the API.
  const tag = cause?.name === "AbortError" ? cause.name : (_tag ?? name ?? "Error");
  return {
    tag,
    message: [message || cause?.message || String(thrown), ...reasons].join(" "),
    status: tag === "AbortError" ? undefined : status,
    sessionId,
  };
}

/** @param {Request} request */
async function answer(request) {
  /** @type {Call} */
  const call = { ended: new AbortController(), setbacks: [], sinks: {}, bytes: 0 };
  calls.set(request.id, call);
  const outcome = await current.run(call, () =>
    perform(call, request).then(
      (value) => ({ value }),
      (thrown) => ({ error: describe(thrown) }),
    ),
  );
  if (calls.delete(request.id)) {
    const sinks = Object.entries(call.sinks).map(([name, chunks]) => [name, Buffer.concat(chunks).toString("base64")]);
    const isTooLarge = call.bytes > settings.maxBytes;
    say({
      id: request.id,
      ...outcome,
      sinks: isTooLarge ? {} : Object.fromEntries(sinks),
      setbacks: call.setbacks,
      isTooLarge,
    });
  }
  call.ended.abort();
}

// What the SDK prints must not pass for an answer.
for (const level of /** @type {const} */ (["log", "info", "debug"])) {
  console[level] = console.error;
}
// Ending a call rejects the polls that the SDK has left open. Any other would end a user's program too.
process.on("unhandledRejection", (thrown) => {
  const { tag, message } = describe(thrown);
  if (tag !== "AbortError") {
    console.error(`unhandled ${tag}: ${message}`);
    process.exit(1);
  }
});
setInterval(() => {
  if (process.memoryUsage.rss() > settings.maxMemoryBytes) {
    console.error(`it took more than ${settings.maxMemoryBytes} bytes of memory`);
    process.exit(1);
  }
}, 250);

const sdk = await import(pathToFileURL(settings.module).href).catch((/** @type {Error} */ error) => {
  console.error(error.message);
  process.exit(1);
});
if (typeof sdk.SandboxClient !== "function") {
  console.error("it exports no SandboxClient");
  process.exit(1);
}
say({ id: 0 });

for await (const line of lines) {
  /** @type {Request | { id: number }} */
  const request = JSON.parse(line);
  if ("chain" in request) {
    void answer(request);
  } else {
    // An id alone ends its call. The answer shows that this process still responds.
    const call = calls.get(request.id);
    call?.ended.abort();
    calls.delete(request.id);
    say({ id: request.id, setbacks: call?.setbacks });
  }
}
// The host has gone, and nothing may be created after its clean-up.
process.exit(0);
