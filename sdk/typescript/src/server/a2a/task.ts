/**
 * The state of an A2A task, from one message until it ends or pauses. Its only artifact is the
 * agent's latest message. The artifact is emptied before the next message starts, so text streams
 * live and a finished task holds only the reply.
 */

import type { Conversation } from '../../conversation.js';
import type { MessageSink } from '../../exchange.js';
import type { Message, Snapshot, State, Status, Update } from './protocol.js';

export class LiveTask implements MessageSink {
  history: Message[] = [];
  /** Whether the next task in this context continues this conversation. */
  isRemembered = false;
  isResumed = false;
  status: Status = { state: 'working', timestamp: new Date().toISOString() };
  /** The approximate size in bytes, set when the task ends or pauses. */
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
      // After a pause, an empty artifact tells the caller that the earlier text is not the reply.
      reply: this.#reply || this.isResumed ? this.#reply : undefined,
    };
  }

  /** Reports each update until the task ends or pauses, or the subscriber leaves. */
  async follow(onUpdate?: (update: Update) => void, leaving?: AbortSignal): Promise<void> {
    if (!this.isWorking) return;
    await new Promise<void>((resolve) => {
      const leave = () => {
        this.#followers.delete(follower);
        resolve();
      };
      const follower = (update: Update) => {
        onUpdate?.(update);
        if ('status' in update) leave();
      };
      this.#followers.add(follower);
      leaving?.addEventListener('abort', leave);
    });
  }

  text(messageId: string, delta: string): void {
    if (!this.isWorking) return;
    if (messageId !== this.#messageId) this.clearArtifact();
    this.#messageId = messageId;
    this.#publish({ text: delta, append: this.#reply !== '' });
    this.#reply += delta;
  }

  end(): void {
    // The artifact stays until the next message starts.
  }

  clearArtifact(): void {
    if (this.#reply) this.#publish({ text: '', append: false });
    this.#reply = '';
  }

  setStatus(state: State, message?: Message): void {
    if (this.hasEnded) return;
    this.status = { state, timestamp: new Date().toISOString(), message };
    this.size = JSON.stringify([this.snapshot(), this.conversation]).length;
    this.#publish({ status: this.status });
  }

  #publish(update: Update): void {
    for (const follower of this.#followers) follower(update);
  }
}
