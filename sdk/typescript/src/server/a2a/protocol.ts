/** A2A's errors, and its objects in the formats of versions 1.0 and 0.3. */

import type { JsonObject } from '../../wire.js';

const CODES = {
  notJson: -32700,
  invalidRequest: -32600,
  noSuchMethod: -32601,
  invalidParams: -32602,
  noSuchTask: -32001,
  notCancelable: -32002,
  noPush: -32003,
  unsupported: -32004,
  wrongVersion: -32009,
};

export class RpcError extends Error {
  readonly code: number;

  constructor(kind: keyof typeof CODES, message: string) {
    super(message);
    this.code = CODES[kind];
  }
}

export type State = 'working' | 'input-required' | 'completed' | 'failed' | 'canceled';

export interface Message {
  messageId: string;
  taskId?: string;
  contextId?: string;
  role: 'user' | 'agent';
  parts: JsonObject[];
  metadata?: JsonObject;
  extensions?: string[];
}

export interface Status {
  state: State;
  timestamp: string;
  message?: Message;
}

export interface Snapshot {
  status: Status;
  history: Message[];
  reply?: string;
}

export type Update = { status: Status } | { text: string; append: boolean };

interface Ids {
  id: string;
  contextId: string;
}

export class Dialect {
  constructor(readonly isLegacy: boolean) {}

  task({ id, contextId }: Ids, { status, history, reply }: Snapshot): JsonObject {
    return {
      ...this.#kind('task'),
      id,
      contextId,
      status: this.#status(status),
      artifacts: reply === undefined ? undefined : [this.#artifact(reply)],
      history: history.map((each) => this.#message(each)),
    };
  }

  /** Formats a task as the result of a send, or as a stream's first event. */
  sent(ids: Ids, snapshot: Snapshot): JsonObject {
    const task = this.task(ids, snapshot);
    return this.isLegacy ? task : { task };
  }

  update({ id: taskId, contextId }: Ids, update: Update): JsonObject {
    if ('status' in update) {
      const event = { taskId, contextId, status: this.#status(update.status) };
      if (this.isLegacy) return { kind: 'status-update', ...event, final: true };
      return { statusUpdate: event };
    }
    const { text, append } = update;
    const event = { taskId, contextId, artifact: this.#artifact(text) };
    if (this.isLegacy) return { kind: 'artifact-update', ...event, append, lastChunk: false };
    return { artifactUpdate: { ...event, ...(append && { append }) } };
  }

  #status({ state, timestamp, message }: Status): JsonObject {
    const said = message && this.#message(message);
    return { state: this.#named('TASK_STATE', state), timestamp, message: said };
  }

  #message({ role, parts, ...rest }: Message): JsonObject {
    const spelled = { role: this.#named('ROLE', role), parts: parts.map((it) => this.#part(it)) };
    return { ...this.#kind('message'), ...rest, ...spelled };
  }

  #artifact(text: string): JsonObject {
    return { artifactId: 'reply', parts: [this.#part({ text })] };
  }

  #part(part: JsonObject): JsonObject {
    const { raw: bytes, url: uri, mediaType: mimeType, filename: name } = part;
    if (this.isLegacy && (bytes ?? uri) !== undefined) {
      return { kind: 'file', file: { bytes, uri, mimeType, name } };
    }
    return { ...this.#kind(part.text === undefined ? 'data' : 'text'), ...part };
  }

  #kind(kind: string): JsonObject {
    return this.isLegacy ? { kind } : {};
  }

  #named(prefix: string, name: string): string {
    return this.isLegacy ? name : `${prefix}_${name.toUpperCase().replace('-', '_')}`;
  }
}
