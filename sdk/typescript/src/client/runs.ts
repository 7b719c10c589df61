import { setTimeout as sleep } from 'node:timers/promises';

import { ApiError, PlatformError, UnreachableError } from '../errors.js';
import { isObject, newId } from '../wire.js';
import type { JsonObject } from '../wire.js';
import { Connection } from './connection.js';
import { segment } from './http.js';
import type { Message, Run, RunStatus, Session, Trace } from './results.js';

/** An AG-UI event. Its `type` decides its other keys. */
export type RunEvent = JsonObject & { type: string };

// Node's fetch gives up on an answer after 300 s.
const LONGEST_WAIT_SECONDS = 240;
const FIRST_PAUSE_MILLISECONDS = 100;
const LONGEST_PAUSE_MILLISECONDS = 2000;
const NEVER_CONNECTED = ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN', 'UND_ERR_CONNECT_TIMEOUT'];

export interface RunOptions {
  sessionId?: string;
  onBehalfOf?: string;
  ifBusy?: 'reject' | 'enqueue' | 'interrupt';
  idempotencyKey?: string;
  /** How long to repeat a start that gets no answer: 60 by default. */
  patienceSeconds?: number;
}

export class Runs extends Connection {
  /** Repeats the request under one key until it is answered, since the run may exist. */
  async startRun(agentId: string, input: string, options: RunOptions = {}): Promise<Run> {
    const { idempotencyKey, patienceSeconds = 60, ...fields } = options;
    const key = idempotencyKey || newId();
    const headers = { 'idempotency-key': key };
    let deadline: number | undefined;
    for (let pause = FIRST_PAUSE_MILLISECONDS; ; pause *= 2) {
      try {
        return await this.post<Run>('/api/runs', { agentId, input, ...fields }, { headers });
      } catch (error) {
        if (!(error instanceof PlatformError)) throw error;
        const status = error instanceof ApiError ? error.status : 503;
        // A 429 on a repeat says nothing of the request before it.
        if (status < 500 && (deadline === undefined || status !== 429)) throw error;
        if (deadline === undefined && neverConnected(error)) throw error;
        deadline ??= performance.now() + patienceSeconds * 1000;
        if (performance.now() >= deadline) throw unanswered(error, key);
      }
      await sleep(Math.min(pause, LONGEST_PAUSE_MILLISECONDS));
    }
  }

  async getRun(runId: string): Promise<Run> {
    return this.get(pathOf(runId));
  }

  /** The spans of the run and of all beneath it, as far as they have come. */
  async getTrace(runId: string): Promise<Trace> {
    return this.get(`${pathOf(runId)}/trace`);
  }

  /** Returns once it has ended or needs a person. Bound it with `AbortSignal.timeout`. */
  async waitForRun(runId: string, { signal }: { signal?: AbortSignal } = {}): Promise<Run> {
    for (;;) {
      const params = { wait: LONGEST_WAIT_SECONDS };
      const run = await this.get<Run>(pathOf(runId), { params, signal });
      if (run.status !== 'queued' && run.status !== 'running') return run;
    }
  }

  /** Newest first. */
  listRuns(
    filters: {
      status?: RunStatus;
      agentId?: string;
      sessionId?: string;
      rootRunId?: string;
      limit?: number;
    } = {},
  ): Promise<Run[]> {
    return this.list('/api/runs', filters);
  }

  async cancelRun(runId: string): Promise<Run> {
    return this.post(`${pathOf(runId)}/cancel`);
  }

  async pauseRun(runId: string): Promise<Run> {
    return this.post(`${pathOf(runId)}/pause`);
  }

  async resumeRun(runId: string): Promise<Run> {
    return this.post(`${pathOf(runId)}/resume`);
  }

  listSessions(filters: { limit?: number } = {}): Promise<Session[]> {
    return this.list('/api/sessions', filters);
  }

  async listMessages(sessionId: string): Promise<Message[]> {
    return this.list(`/api/sessions/${segment(sessionId)}/messages`);
  }

  /**
   * Each of the run's AG-UI events once, from its start to RUN_FINISHED or RUN_ERROR. A stream that
   * breaks is taken up where it left off, unless the server stays away for `patienceSeconds`.
   */
  async *streamRun(
    runId: string,
    { patienceSeconds = 60, signal }: { patienceSeconds?: number; signal?: AbortSignal } = {},
  ): AsyncGenerator<RunEvent> {
    let lastId: string | undefined;
    let pause = FIRST_PAUSE_MILLISECONDS;
    let deadline: number | undefined = 0; // A server that was never there is not waited for.
    for (;;) {
      try {
        const headers = lastId ? { 'last-event-id': lastId } : undefined;
        for await (const sent of this.events(`${pathOf(runId)}/events`, { headers, signal })) {
          [deadline, pause] = [undefined, FIRST_PAUSE_MILLISECONDS];
          if (!sent) continue;
          lastId = sent.id ?? lastId;
          const event = JSON.parse(sent.data) as RunEvent;
          yield event;
          if (event.type === 'RUN_FINISHED' || event.type === 'RUN_ERROR') return;
        }
      } catch (error) {
        deadline ??= performance.now() + patienceSeconds * 1000;
        const isRefused = error instanceof ApiError && error.status < 500;
        if (!(error instanceof PlatformError) || isRefused) throw error;
        if (performance.now() >= deadline) throw error;
      }
      await sleep(pause, undefined, { signal });
      pause = Math.min(pause * 2, LONGEST_PAUSE_MILLISECONDS);
    }
  }
}

function neverConnected({ cause }: PlatformError): boolean {
  return isObject(cause) && NEVER_CONNECTED.includes(String(cause.code));
}

function unanswered(cause: PlatformError, idempotencyKey: string): UnreachableError {
  const detail =
    `${cause.detail} The run may have started. To get it and start no second one, ` +
    `repeat with the idempotency key ${idempotencyKey}.`;
  return Object.assign(new UnreachableError(detail, 'unreachable', { cause }), { idempotencyKey });
}

function pathOf(runId: string): string {
  return `/api/runs/${segment(runId)}`;
}
