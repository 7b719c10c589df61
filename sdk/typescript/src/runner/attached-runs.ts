/** Starts runs and stays with them to their end. */

import { randomUUID } from 'node:crypto';
import { Readable } from 'node:stream';

import type { PlatformClient } from '../client/platform-client.js';
import type { Run } from '../client/results.js';
import type { RunEvent } from '../client/runs.js';
import { ApiError, PlatformError, RunFailedError } from '../errors.js';
import type { JsonObject } from '../wire.js';
import { EventTranslator, type RunnerEvent, type RunResult, type StreamEvent } from './events.js';
import { type OnSurface, retrying, RunFollower } from './follower.js';
import { checkOptions } from './options.js';
import { type ClientToolHandler, clientTools, type ServedTool } from './tools.js';

export interface AttachOptions {
  /** Tools for this call alone, such as a manifest's `client` tools. */
  clientTools?: Record<string, ClientToolHandler>;
  onSurface?: OnSurface;
  signal?: AbortSignal;
}

export interface RunInput extends AttachOptions {
  agentId: string;
  /** Text, AG-UI content parts, or the fields of a manifest's `inputSchema`. */
  input: string | JsonObject[] | JsonObject;
  sessionId?: string;
  runId?: string;
  ifAgentVersion?: number;
  onBehalfOf?: string;
  ifBusy?: 'reject' | 'enqueue' | 'interrupt';
  maxSteps?: number;
  context?: 'session' | 'snapshot' | 'isolated';
  phases?: JsonObject[];
}

type Report = (event: StreamEvent) => void;

const ATTACH_OPTIONS = ['clientTools', 'onSurface', 'signal'];
const REQUEST_FIELDS = [
  'agentId',
  'input',
  'sessionId',
  'ifAgentVersion',
  'onBehalfOf',
  'ifBusy',
  'maxSteps',
  'context',
  'phases',
] as const;
const REMEDIES = {
  content: 'Pass AG-UI content parts as `input`.',
  retention: 'Set `retention` in the manifest.',
};
const CANCEL_MILLISECONDS = 5000;

export class AttachedRuns {
  /** Each run in progress, and what stops it. */
  readonly #open = new Map<Promise<RunResult>, AbortController>();
  #isClosed = false;
  /** Set while Ctrl-C ends the program. Runs then never settle, so that no caller carries on. */
  isExiting = false;

  constructor(
    private readonly client: PlatformClient,
    private readonly tools: ReadonlyMap<string, ServedTool>,
    private readonly onEvent?: (event: RunnerEvent) => unknown,
  ) {}

  /** Leaving early cancels the run. Otherwise it would wait for its tools and block its session. */
  async run(given: RunInput, report?: Report, stop = new AbortController()): Promise<RunResult> {
    checkOptions('A run', given, [...REQUEST_FIELDS, 'runId', ...ATTACH_OPTIONS], REMEDIES);
    if (Array.isArray(given.context)) {
      throw new TypeError(
        "A run's `context` is session, snapshot or isolated, and not a list of memory scopes. " +
          "To use one user's memory, pass `onBehalfOf`.",
      );
    }
    const tools = this.#toolsFor(given);
    // Choose the id here, so that the run can be cancelled even if the start gets no response.
    const id = given.runId ?? randomUUID();
    const body = {
      ...Object.fromEntries(REQUEST_FIELDS.map((name) => [name, given[name]])),
      id,
      clientTools: [...tools.values()].map(({ declaration }) => declaration),
    };
    const headers = { 'idempotency-key': randomUUID() };
    return this.#track(stop, given.signal, async (signal) => {
      let run: Run | undefined;
      try {
        run = await retrying(() => this.client.post<Run>('/api/runs', body, { headers }), signal);
        const { agentId, sessionId, traceId } = run;
        report?.({ type: 'start', agentId, runId: run.id, sessionId, traceId });
        const follower = new RunFollower(this.client, tools, given.onSurface);
        return await this.#follow(run, follower, signal, report);
      } catch (error) {
        // Until the start is answered, an id that the caller chose may belong to another run.
        const isRefused = !run && error instanceof ApiError && error.status < 429;
        const mayBeOurs = run !== undefined || (!isRefused && given.runId === undefined);
        if (mayBeOurs && !(error instanceof RunFailedError && error.run.id === id)) {
          await this.#abandon(id);
        }
        throw error;
      }
    });
  }

  /** Tools are served while the reader is busy, so the events wait in a queue. */
  async *stream(given: RunInput): AsyncGenerator<StreamEvent, void, void> {
    const queue = new Readable({ objectMode: true, read: () => undefined });
    const stop = new AbortController();
    const running = this.run(given, (event) => queue.push(event), stop);
    const ended = running
      .then(
        (result) => queue.push({ type: 'complete', ...result }),
        (error: unknown) => {
          queue.push({
            type: 'error',
            error: error instanceof Error ? error.message : String(error),
          });
        },
      )
      .finally(() => queue.push(null));
    try {
      yield* queue as AsyncIterable<StreamEvent>;
      await running;
    } finally {
      stop.abort();
      await ended;
    }
  }

  /** Its open tool calls fail, because the earlier process may have started them. */
  async attach(runId: string, given: AttachOptions): Promise<RunResult> {
    checkOptions('runs.attach', given, ATTACH_OPTIONS);
    const tools = this.#toolsFor(given);
    return this.#track(new AbortController(), given.signal, async (signal) => {
      const run = await this.client.getRun(runId);
      const pending = await this.client.listSurfaces({ status: 'pending', runId });
      const orphans = pending.map(({ id }) => id);
      const follower = new RunFollower(this.client, tools, given.onSurface, orphans);
      return this.#follow(run, follower, signal);
    });
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    for (const stop of this.#open.values()) stop.abort(closedError());
    await Promise.allSettled(this.#open.keys());
  }

  #toolsFor(given: AttachOptions): Map<string, ServedTool> {
    return new Map([...this.tools, ...clientTools(given.clientTools ?? {})]);
  }

  async #track(
    stop: AbortController,
    given: AbortSignal | undefined,
    work: (signal: AbortSignal) => Promise<RunResult>,
  ): Promise<RunResult> {
    given?.throwIfAborted();
    // Unlike AbortSignal.any, a listener keeps Node from collecting an AbortSignal.timeout.
    const forward = () => stop.abort(given?.reason);
    given?.addEventListener('abort', forward);
    const working = this.#isClosed ? Promise.reject(closedError()) : work(stop.signal);
    this.#open.set(working, stop);
    try {
      return await working;
    } finally {
      given?.removeEventListener('abort', forward);
      this.#open.delete(working);
      if (this.isExiting) await new Promise(() => undefined);
    }
  }

  async #follow(run: Run, follower: RunFollower, signal: AbortSignal, report?: Report) {
    const translator = new EventTranslator(run);
    const onEvent = async (sent: RunEvent) => {
      const event = translator.translate(sent);
      if (!event) return;
      report?.(event);
      await this.onEvent?.(event);
    };
    await follower.follow(run.id, onEvent, signal);
    const ended = await retrying(() => this.client.getRun(run.id), signal);
    if (ended.status !== 'completed') throw failureOf(ended);
    const { id: runId, status, sessionId, traceId, usage } = ended;
    const { replies } = translator;
    const result = { output: outputOf(ended), status, runId, sessionId, traceId, usage, replies };
    await this.onEvent?.({ type: 'done', result });
    return result;
  }

  async #abandon(runId: string): Promise<void> {
    const path = `/api/runs/${encodeURIComponent(runId)}/cancel`;
    const signal = AbortSignal.timeout(CANCEL_MILLISECONDS);
    // The caller should see the original error, not this one.
    await this.client.post(path, undefined, { signal }).catch(() => undefined);
  }
}

export function outputOf(run: Run): unknown {
  return run.structuredOutput ?? run.output;
}

function failureOf(run: Run): RunFailedError {
  const { error } = run;
  const how = error ? `failed (${error.code}): ${error.message}` : 'was cancelled.';
  const detail = `The run ${run.id} of '${run.agentId}' ${how}`;
  return new RunFailedError(detail, error?.code ?? 'cancelled', run);
}

function closedError(): PlatformError {
  return new PlatformError('The client is closed.', 'closed');
}
