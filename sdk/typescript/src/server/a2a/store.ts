/** Stores this process's A2A tasks. A paused task survives a restart through its `continuation`. */

import { ApiError } from '../../errors.js';
import { RpcError } from './protocol.js';
import type { LiveTask } from './task.js';

const MAX_TASKS = 1000;
const MAX_BYTES = 128 * 2 ** 20;

export class TaskStore {
  readonly #entries = new Map<string, { owner: string; task: LiveTask }>();

  has(owner: string, id: string): boolean {
    return this.#entries.has(keyOf(owner, id));
  }

  get(owner: string, id: string): LiveTask {
    const entry = this.#entries.get(keyOf(owner, id));
    if (!entry) throw new RpcError('noSuchTask', 'This agent knows no such task of yours.');
    return entry.task;
  }

  lastReplyIn(owner: string, contextId: string): LiveTask | undefined {
    return [...this.#entries.values()].findLast(({ owner: whose, task }) => {
      const isReply = task.isRemembered && task.status.state === 'completed';
      return isReply && whose === owner && task.contextId === contextId;
    })?.task;
  }

  /** Adds a task, evicting the oldest: ended tasks first, and never one that is working. */
  admit(owner: string, task: LiveTask): void {
    const entries = this.#entries;
    entries.delete(keyOf(owner, task.id));
    let size = [...entries.values()].reduce((sum, it) => sum + it.task.size, 0);
    const resting = [...entries]
      .filter(([, it]) => !it.task.isWorking)
      .sort(([, a], [, b]) => Number(b.task.hasEnded) - Number(a.task.hasEnded));
    for (const [key, it] of resting) {
      if (entries.size < MAX_TASKS && size <= MAX_BYTES) break;
      entries.delete(key);
      size -= it.task.size;
    }
    if (entries.size >= MAX_TASKS) {
      throw new ApiError(
        `This agent is at work on ${MAX_TASKS} tasks. Try again soon.`,
        'busy',
        429,
      );
    }
    entries.set(keyOf(owner, task.id), { owner, task });
  }
}

function keyOf(owner: string, id: string): string {
  return JSON.stringify([owner, id]);
}
