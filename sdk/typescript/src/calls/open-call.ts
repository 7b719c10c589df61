/** The requests about one call, from the first ask to the report. */

import { createHash } from 'node:crypto';

import type { Connection } from '../client/connection.js';
import { pathSegment } from '../client/http.js';
import { type RetryOptions, untilAnswered } from '../client/retries.js';
import { ApiError, type CallIdentity, CallPendingError, UnreachableError } from '../errors.js';
import { isObject, type JsonObject, newId } from '../wire.js';
import type { CallOptions } from './context.js';
import { canonical } from './values.js';

/** The orchestrator's answer about a call. */
export interface Call {
  id: string;
  runId: string;
  tool: string;
  status: 'run' | 'waiting' | 'finished';
  arguments: JsonObject;
  attempt?: number;
  waitingFor?: string | null;
  /** Where a person decides. */
  url?: string | null;
  result?: unknown;
  /** Set if the function ran and its result is withheld. */
  resultError?: { code: string; message: string } | null;
  error?: { code: string; message: string } | null;
}

export type Report = { result: unknown } | { error: string } | { unusable: string };

// Shorter than the minute after which proxies commonly drop a silent request.
const POLL_SECONDS = 25;

export class OpenCall {
  readonly identity: CallIdentity;
  readonly idempotencyKey: string;
  #shownUrl?: string;

  constructor(
    private readonly connection: Connection,
    private readonly patienceSeconds: number,
    tool: string,
    private readonly sent: JsonObject,
    private readonly options: CallOptions,
  ) {
    const { sessionId } = options;
    const key = options.key ?? newId();
    this.identity = { tool, key, sessionId };
    const parts = canonical([sessionId ?? null, key, tool, sent]);
    this.idempotencyKey = createHash('sha256').update(parts).digest('hex');
  }

  /** Returns once the answer is `run` or `finished`. */
  async ask(): Promise<Call> {
    const { tool, sessionId } = this.identity;
    const { userMessage, signal } = this.options;
    const body = { tool, arguments: this.sent, sessionId, userMessage, runsIn: 'caller' };
    // The signal stops retries but not a request, whose answer may be a `run` that needs a report.
    return this.whileWaiting(await this.#send('/api/calls', body, 0, { signal }), signal);
  }

  /** Follows a call that is `waiting` until it is not. */
  async whileWaiting(call: Call, signal?: AbortSignal): Promise<Call> {
    const { waitSeconds = Infinity, onWaiting = waitSeconds ? sayWhere : undefined } = this.options;
    const deadline = performance.now() + waitSeconds * 1000;
    while (call.status === 'waiting' && !signal?.aborted) {
      if (call.url && call.url !== this.#shownUrl) {
        this.#shownUrl = call.url;
        await onWaiting?.(call);
        if (signal?.aborted) break;
      }
      const left = Math.max(0, deadline - performance.now()) / 1000;
      if (!left && call.waitingFor !== 'server') throw this.#pending(call);
      // A long wait would hide the address of an approval that opens during it.
      const wait = call.waitingFor === 'server' ? 0 : Math.min(Math.ceil(left), POLL_SECONDS);
      call = await this.#post('resume', undefined, wait, { signal });
    }
    return call;
  }

  async report(report: Report, attempt?: number, retry?: Partial<RetryOptions>): Promise<Call> {
    try {
      return await this.#post('result', { ...report, attempt }, 0, retry);
    } catch (error) {
      const isUnfit = error instanceof ApiError && [413, 422].includes(error.status);
      if (!isUnfit || 'unusable' in report) throw error;
      if ('result' in report) return this.report({ unusable: error.detail }, attempt, retry);
      const failure = 'The function threw an error whose message could not be sent.';
      return this.#post('result', { error: failure, attempt }, 0, retry);
    }
  }

  /** Withdraws a waiting call, unless the program chose its key and so can resume it. */
  async abandon(): Promise<void> {
    if (this.options.key) return;
    await this.#post('cancel', undefined, undefined, { patienceSeconds: 0 });
  }

  #post(action: string, body?: JsonObject, wait?: number, retry?: Partial<RetryOptions>) {
    const path = `/api/calls/${pathSegment(this.identity.callId ?? '')}/${action}`;
    return this.#send(path, body, wait, { wasReached: true, ...retry });
  }

  async #send(path: string, body?: JsonObject, wait?: number, retry?: Partial<RetryOptions>) {
    const request = { params: { wait }, headers: { 'idempotency-key': this.idempotencyKey } };
    const answer = await untilAnswered(() => this.connection.post<unknown>(path, body, request), {
      patienceSeconds: this.patienceSeconds,
      giveUp: (cause) => new UnreachableError(cause.detail, 'unreachable', { cause }),
      ...retry,
    });
    if (!isCall(answer)) {
      const detail = `${this.connection.url} did not answer with a call. Check the address.`;
      throw new ApiError(detail, 'unexpected_answer', 200);
    }
    this.identity.callId = answer.id;
    return answer;
  }

  #pending({ tool, url }: Call): CallPendingError {
    const awaited = url ? `a person at ${url}` : 'the report of an earlier attempt';
    const detail =
      `The call to ${tool} is waiting for ${awaited}. ` +
      `To resume it, repeat it with the key ${this.identity.key}.`;
    return new CallPendingError(detail, this.identity, url ?? undefined);
  }
}

function isCall(answer: unknown): answer is Call {
  if (!isObject(answer) || typeof answer.id !== 'string') return false;
  if (answer.status === 'run') return isObject(answer.arguments);
  return answer.status === 'waiting' || answer.status === 'finished';
}

function sayWhere({ tool, url }: Call): void {
  console.warn(`The call to ${tool} is waiting for a person at ${url ?? ''}`);
}
