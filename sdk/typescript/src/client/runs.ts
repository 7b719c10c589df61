import { setTimeout as sleep } from 'node:timers/promises';

import { ApiError, PlatformError, UnreachableError } from '../errors.js';
import { newId } from '../wire.js';
import type { JsonObject } from '../wire.js';
import { Connection } from './connection.js';
import { pathSegment } from './http.js';
import type { Message, Run, RunStatus, Session, Trace } from './results.js';
import { FIRST_PAUSE_MILLISECONDS, LONGEST_PAUSE_MILLISECONDS, untilAnswered } from './retries.js';

/** An AG-UI event. Its `type` decides its other keys. */
export type RunEvent = JsonObject & { type: string };

/** A text, or AG-UI content parts such as those of `artifactPart`. */
export type MessageInput = string | JsonObject[];

// Node's fetch stops waiting for a response after 300 s.
const LONGEST_WAIT_SECONDS = 240;

export interface RunOptions {
  sessionId?: string;
  onBehalfOf?: string;
  ifBusy?: 'reject' | 'enqueue' | 'interrupt';
  idempotencyKey?: string;
  /** How long to retry a start that gets no response. The default is 60. */
  patienceSeconds?: number;
}

export class Runs extends Connection {
  /** Retries under one idempotency key until there is a response, because the run may exist. */
  async startRun(agentId: string, input: MessageInput, options: RunOptions = {}): Promise<Run> {
    const { idempotencyKey, patienceSeconds = 60, ...fields } = options;
    const key = idempotencyKey || newId();
    const headers = { 'idempotency-key': key };
    return untilAnswered(
      () => this.post<Run>('/api/runs', { agentId, input, ...fields }, { headers }),
      { patienceSeconds, giveUp: (error) => unanswered(error, key) },
    );
  }

  async getRun(runId: string): Promise<Run> {
    return this.get(pathOf(runId));
  }

  /** Returns the spans so far of the run and of its descendants. */
  async getTrace(runId: string): Promise<Trace> {
    return this.get(`${pathOf(runId)}/trace`);
  }

  /**
   * Returns once the run has ended or needs a person. Limit the wait with `AbortSignal.timeout`.
   */
  async waitForRun(runId: string, { signal }: { signal?: AbortSignal } = {}): Promise<Run> {
    for (;;) {
      const params = { wait: LONGEST_WAIT_SECONDS };
      const run = await this.get<Run>(pathOf(runId), { params, signal });
      if (run.status !== 'queued' && run.status !== 'running') return run;
    }
  }

  /** Lists the matching runs, newest first. */
  listRuns(
    filters: {
      status?: RunStatus;
      agentId?: string;
      sessionId?: string;
      rootRunId?: string;
      q?: string;
      from?: string;
      to?: string;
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

  /**
   * Goes on from where a failed run stopped, and returns the new run to follow.
   * A run is retried once, so calling this again returns the same run.
   */
  async retryRun(runId: string): Promise<Run> {
    return this.post(`${pathOf(runId)}/retry`);
  }

  listSessions(filters: { limit?: number } = {}): Promise<Session[]> {
    return this.list('/api/sessions', filters);
  }

  async listMessages(sessionId: string): Promise<Message[]> {
    return this.list(`/api/sessions/${pathSegment(sessionId)}/messages`);
  }

  /**
   * Yields each of the run's AG-UI events once, up to RUN_FINISHED or RUN_ERROR. A broken stream
   * resumes where it left off, unless the server is unreachable for `patienceSeconds`.
   */
  async *streamRun(
    runId: string,
    { patienceSeconds = 60, signal }: { patienceSeconds?: number; signal?: AbortSignal } = {},
  ): AsyncGenerator<RunEvent> {
    let lastId: string | undefined;
    let pause = FIRST_PAUSE_MILLISECONDS;
    let deadline: number | undefined = 0; // Do not wait for a server that has never responded.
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

function unanswered(cause: PlatformError, idempotencyKey: string): UnreachableError {
  const detail =
    `${cause.detail} The run may have started. To get it and start no second one, ` +
    `repeat with the idempotency key ${idempotencyKey}.`;
  return Object.assign(new UnreachableError(detail, 'unreachable', { cause }), { idempotencyKey });
}

function pathOf(runId: string): string {
  return `/api/runs/${pathSegment(runId)}`;
}
