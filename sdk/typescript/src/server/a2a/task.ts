/**
 * An A2A task, from one message until it comes to rest.
 *
 * Its one artifact is the agent's latest message. That is emptied before the next one begins, so
 * text shows as it comes, and a finished task holds only the reply.
 */

import type { Conversation } from '../../conversation.js';
import type { Audience } from '../../exchange.js';
import type { Message, Snapshot, State, Status, Update } from './protocol.js';

export class LiveTask implements Audience {
  history: Message[] = [];
  /** Whether the next task in its context goes on from this conversation. */
  isRemembered = false;
  isResumed = false;
  status: Status = { state: 'working', timestamp: new Date().toISOString() };
  /** Roughly the bytes that it holds, once at rest. */
  size = 0;
  readonly cancellation = new AbortController();
  #reply = '';
  #messageId?: string;
  readonly #followers = new Set<(update: Update) => void>();

  constructor(
    readonly id: string,
    readonly contextId: string,
    readonly conversation: Conversation,
  ) {}

  get isWorking(): boolean {
    return this.status.state === 'working';
  }

  get hasEnded(): boolean {
    return !this.isWorking && this.status.state !== 'input-required';
  }

  snapshot(historyLength = Infinity): Snapshot {
    return {
      status: this.status,
      history: this.history.slice(Math.max(this.history.length - historyLength, 0)),
      // After a pause, even an empty artifact says something: the earlier words are no reply.
      reply: this.#reply || this.isResumed ? this.#reply : undefined,
    };
  }

  /** Passes on each update, until the task rests or the follower leaves. */
  async follow(hear?: (update: Update) => void, leaving?: AbortSignal): Promise<void> {
    if (!this.isWorking) return;
    await new Promise<void>((resolve) => {
      const leave = () => {
        this.#followers.delete(follower);
        resolve();
      };
      const follower = (update: Update) => {
        hear?.(update);
        if ('status' in update) leave();
      };
      this.#followers.add(follower);
      leaving?.addEventListener('abort', leave);
    });
  }

  text(messageId: string, delta: string): void {
    if (!this.isWorking) return;
    if (messageId !== this.#messageId) this.withdraw();
    this.#messageId = messageId;
    this.#tell({ text: delta, append: this.#reply !== '' });
    this.#reply += delta;
  }

  end(): void {
    // It stays until the next message begins.
  }

  withdraw(): void {
    if (this.#reply) this.#tell({ text: '', append: false });
    this.#reply = '';
  }

  rest(state: State, message?: Message): void {
    if (this.hasEnded) return;
    this.status = { state, timestamp: new Date().toISOString(), message };
    this.size = JSON.stringify([this.snapshot(), this.conversation]).length;
    this.#tell({ status: this.status });
  }

  #tell(update: Update): void {
    for (const follower of this.#followers) follower(update);
  }
}
