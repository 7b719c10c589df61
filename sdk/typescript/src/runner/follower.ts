/** Follows a live run, executing its local tool calls and passing on its questions. */

import type { PlatformClient } from '../client/platform-client.js';
import type { Surface } from '../client/results.js';
import { untilAnswered } from '../client/retries.js';
import type { RunEvent } from '../client/runs.js';
import { ApiError, ConflictError } from '../errors.js';
import { isObject, type JsonObject } from '../wire.js';
import { answerOf, type ServedTool } from './tools.js';

/** `true` approves, `false` rejects, and anything else leaves the run waiting. */
export type OnSurface = (surface: Surface) => unknown;

const ORPHANED = 'The program that serves this tool was away. The call may or may not have run.';

export class RunFollower {
  readonly #tasks = new Map<string, AbortController>();
  readonly #failed = new AbortController();

  constructor(
    private readonly client: PlatformClient,
    private readonly tools: ReadonlyMap<string, ServedTool>,
    private readonly onSurface?: OnSurface,
    /** The surface ids of calls that an earlier process may have started. */
    private readonly orphans: readonly string[] = [],
  ) {}

  /** Handles the events until they end, and then aborts any tool that is still running. */
  async follow(runId: string, onEvent: (event: RunEvent) => unknown, given: AbortSignal) {
    const signal = AbortSignal.any([given, this.#failed.signal]);
    try {
      for await (const event of this.client.streamRun(runId, { signal })) {
        signal.throwIfAborted();
        const { activityType, content } = event;
        if (activityType === 'a2ui-surface' && isObject(content) && content.surface) {
          this.#onSurfaceEvent(content.surface as Surface);
        }
        await onEvent(event);
      }
    } catch (error) {
      signal.throwIfAborted();
      throw error;
    } finally {
      for (const task of this.#tasks.values()) task.abort();
    }
  }

  #onSurfaceEvent({ id, kind, status }: Surface): void {
    if (status === 'pending' && !this.#tasks.has(id)) {
      const task = new AbortController();
      this.#tasks.set(id, task);
      this.#handle(id, task.signal).catch((error: unknown) => {
        if (!task.signal.aborted) this.#failed.abort(error);
      });
    } else if (kind === 'client_tool' && status !== 'pending' && status !== 'resolved') {
      this.#tasks.get(id)?.abort(); // The run no longer waits for this result.
    }
  }

  async #handle(id: string, signal: AbortSignal): Promise<void> {
    // A stream replays old events, so the surface may have been answered since.
    const surface = await retrying(() => this.client.getSurface(id), signal);
    if (surface.status !== 'pending' || signal.aborted) return;
    if (surface.kind === 'client_tool') return this.#serve(surface, signal);
    const confirmed = await this.onSurface?.(surface);
    if (typeof confirmed === 'boolean') await this.#send(id, { confirmed }, signal);
  }

  async #serve({ id, runId, expiresAt, toolCall }: Surface, signal: AbortSignal): Promise<void> {
    if (!toolCall) return;
    const tool = this.tools.get(toolCall.name);
    const context = { runId, requestId: id, deadlineAt: expiresAt, signal };
    let answer: JsonObject;
    if (this.orphans.includes(id)) answer = { error: ORPHANED };
    else if (tool) answer = await answerOf(tool, toolCall.arguments, context);
    else answer = { error: `The caller has no function for the tool '${toolCall.name}'.` };
    try {
      await this.#send(id, answer, signal);
    } catch (error) {
      if (!(error instanceof ApiError && [400, 413, 422].includes(error.status))) throw error;
      const refusal = `The tool ran, but its result was refused: ${error.detail}`;
      await this.#send(id, { error: refusal }, signal);
    }
  }

  async #send(id: string, context: JsonObject, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    try {
      await retrying(() => this.client.answer(id, context), signal);
    } catch (error) {
      // After a conflict the surface was resolved some other way, and the run continues.
      if (!(error instanceof ConflictError)) throw error;
    }
  }
}

export function retrying<T>(send: () => Promise<T>, signal: AbortSignal): Promise<T> {
  const giveUp = (last: Error) => last;
  return untilAnswered(send, { patienceSeconds: 60, giveUp, wasReached: true, signal });
}
