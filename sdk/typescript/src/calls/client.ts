/** Asks the orchestrator about a call, runs the function if it may, and reports what happened. */

import { isDeepStrictEqual } from 'node:util';

import { Connection } from '../client/connection.js';
import {
  AgentError,
  CallError,
  CallFailedError,
  CallRefusedError,
  PlatformError,
  ResultUnavailableError,
  UnreachableError,
  UnreportedError,
} from '../errors.js';
import { isObject, type JsonObject } from '../wire.js';
import type { CallOptions } from './context.js';
import { type Call, OpenCall, type Report } from './open-call.js';
import { toJson } from './values.js';

export interface CallClientOptions {
  /** The default is AGENTIC_PLATFORM_URL. */
  url?: string;
  /** The default is AGENTIC_AGENT_KEY. */
  agentKey?: string;
  /** How long to retry a request that gets no response. The default is 60. */
  patienceSeconds?: number;
}

/** Turns approved arguments into the work to do. If it throws, nothing has run. */
type Prepare = (approved: JsonObject) => Promise<() => unknown>;

/** What one attempt at a function gave. */
interface Execution {
  report: Report;
  attempt?: number;
  value?: unknown;
  thrown?: { error: unknown };
}

const MAY_HAVE_RUN = ['tool_error', 'outcome_unknown', 'timeout', 'erased'];
const NOT_RECORDED = ['result_too_large', 'tool_error'];
const BACKGROUND_SECONDS = 3600;

/** Pass one as `client` to use other settings than the environment's. */
export class CallClient {
  readonly #connection: Connection;
  readonly #patienceSeconds: number;
  /** By idempotency key, so that repeating such a call repeats only its report. */
  readonly #unreported = new Map<string, Execution & { callId?: string }>();

  constructor({ url, agentKey, patienceSeconds = 60 }: CallClientOptions = {}) {
    const token = agentKey ?? setting('AGENTIC_AGENT_KEY');
    url ??= setting('AGENTIC_PLATFORM_URL');
    this.#connection = new Connection(url, { token });
    this.#patienceSeconds = patienceSeconds;
  }

  /** @internal Use `governed`. */
  async run(tool: string, sent: JsonObject, prepare: Prepare, options: CallOptions) {
    const { signal } = options;
    signal?.throwIfAborted();
    const open = new OpenCall(this.#connection, this.#patienceSeconds, tool, sent, options);
    let execution = this.#unreported.get(open.idempotencyKey);
    open.identity.callId = execution?.callId;
    let call = execution ? await this.#report(open, execution) : await admitted(open, signal);
    for (;;) {
      if (call.status === 'finished') return outcome(open, call, execution);
      if (call.status === 'run') {
        execution = await execute(open, call, prepare, signal);
        call = await this.#report(open, execution);
      } else {
        // A person reviews the result, and may answer that the function is to run again.
        call = await unlessAborted(open.whileWaiting(call, signal), open, signal);
      }
    }
  }

  /** Throws the function's own error, if it had one, whatever becomes of the report. */
  async #report(open: OpenCall, execution: Execution): Promise<Call> {
    const { report, attempt, thrown } = execution;
    let call: Call;
    try {
      call = await open.report(report, attempt);
      this.#unreported.delete(open.idempotencyKey);
    } catch (cause) {
      const isRetried = cause instanceof UnreachableError;
      if (isRetried) this.#keepReporting(open, execution);
      if (thrown) throw thrown.error;
      const detail =
        `${open.identity.tool} ran, but its result could not be reported. ${messageOf(cause)} ` +
        (isRetried ? 'The report is retried in the background. ' : '') +
        `Do not call it again, except with the key ${open.identity.key}.`;
      throw new UnreportedError(detail, 'unreported', open.identity, execution.value);
    }
    if (thrown) throw thrown.error;
    return call;
  }

  #keepReporting(open: OpenCall, execution: Execution): void {
    if (this.#unreported.has(open.idempotencyKey)) return;
    this.#unreported.set(open.idempotencyKey, { ...execution, callId: open.identity.callId });
    open
      .report(execution.report, execution.attempt, {
        patienceSeconds: BACKGROUND_SECONDS,
        ref: false,
      })
      .catch(() => console.warn(`The call ${open.identity.callId ?? ''} was never reported.`))
      .finally(() => this.#unreported.delete(open.idempotencyKey));
  }
}

let shared: { settings: string; client: CallClient } | undefined;

/** Reads the environment at each use, so a program may load its settings after its imports. */
export function defaultClient(): CallClient {
  const settings = [process.env.AGENTIC_PLATFORM_URL, process.env.AGENTIC_AGENT_KEY].join(' ');
  if (shared?.settings !== settings) shared = { settings, client: new CallClient() };
  return shared.client;
}

const SETTINGS = {
  AGENTIC_PLATFORM_URL: "the orchestrator's address",
  AGENTIC_AGENT_KEY: 'the key that `registerFunctions` returns',
  AGENTIC_TOKEN: "an administrator's or a developer's token",
};

export function setting(name: keyof typeof SETTINGS): string {
  const value = process.env[name]?.trim();
  if (value) return value;
  throw new PlatformError(`${name} is not set. Set it to ${SETTINGS[name]}.`, 'not_configured');
}

async function admitted(open: OpenCall, signal?: AbortSignal): Promise<Call> {
  try {
    return await unlessAborted(open.ask(), open, signal);
  } catch (error) {
    if (error instanceof UnreachableError) error.idempotencyKey = open.identity.key;
    throw error;
  }
}

/** Rejects as soon as the signal aborts, and leaves the call in order in the background. */
async function unlessAborted(answer: Promise<Call>, open: OpenCall, signal?: AbortSignal) {
  if (!signal) return answer;
  let onAbort = () => {};
  const aborted = new Promise<void>((resolve) => (onAbort = resolve));
  signal.addEventListener('abort', onAbort);
  try {
    const call = await Promise.race([answer, signal.aborted ? undefined : aborted]);
    if (call && !signal.aborted) return call;
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    signal.removeEventListener('abort', onAbort);
  }
  // If this fails, the orchestrator expires the call, or asks a person about it.
  withdraw(answer, open).catch(() => undefined);
  throw signal.reason;
}

async function withdraw(answer: Promise<Call>, open: OpenCall): Promise<void> {
  // Cancelling also ends a request that is waiting. Without an id, the answer has to come first.
  const isKnown = open.identity.callId !== undefined;
  const [call] = await Promise.all([answer, isKnown && open.abandon()]);
  if (call.status === 'waiting' && !isKnown) await open.abandon();
  if (call.status !== 'run') return;
  await open.report({ error: 'The caller gave up before the function started.' }, call.attempt);
}

async function execute(open: OpenCall, call: Call, prepare: Prepare, signal?: AbortSignal) {
  const { attempt } = call;
  const failed = (error: unknown): Execution => {
    const report = { error: described(error) };
    return { report, attempt, thrown: { error } };
  };
  let work: () => unknown;
  try {
    work = await prepare(call.arguments);
  } catch (cause) {
    const detail = `${call.tool} did not run: the approved arguments do not fit. ${messageOf(cause)}`;
    return failed(new CallRefusedError(detail, 'invalid_arguments', open.identity, { cause }));
  }
  let value: unknown;
  try {
    value = await work();
  } catch (error) {
    // An interrupted function may have taken effect. With no report, a person is asked.
    if (signal?.aborted) throw error;
    return failed(error);
  }
  try {
    return { report: { result: toJson(value) }, attempt, value };
  } catch (error) {
    return { report: { unusable: messageOf(error) }, attempt, value };
  }
}

/** Gives the function's own value only if the orchestrator left its JSON as it was. */
function outcome(open: OpenCall, call: Call, execution?: Execution): unknown {
  // What could not be recorded is kept on the error. What a guardrail withheld is not.
  const fault = call.resultError ?? call.error;
  if (execution && fault && NOT_RECORDED.includes(fault.code)) {
    const detail = `${call.tool} ran, so do not repeat it. ${fault.message}`;
    throw new ResultUnavailableError(detail, fault.code, open.identity, execution.value);
  }
  if (isObject(call.error)) {
    const { code, message } = call.error;
    const mayHaveRun = execution || call.attempt || MAY_HAVE_RUN.includes(code);
    throw new (mayHaveRun ? CallFailedError : CallRefusedError)(message, code, open.identity);
  }
  const result = call.result ?? null;
  if (isObject(call.resultError)) {
    const { code, message } = call.resultError;
    const detail = `${call.tool} ran, so do not repeat it. ${message}`;
    throw new ResultUnavailableError(detail, code, open.identity, result);
  }
  return isDeepStrictEqual(execution?.report, { result }) ? execution?.value : result;
}

/** Gives only an error's class, unless it was written for others: it may quote a secret. */
function described(error: unknown): string {
  if (error instanceof AgentError || error instanceof CallError) return messageOf(error);
  return `The tool raised ${error instanceof Error ? error.constructor.name : 'an error'}.`;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message || error.name : String(error) || 'Error';
}
