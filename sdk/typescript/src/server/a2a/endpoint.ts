/** Serves A2A 1.0 and 0.3 over JSON-RPC. */

import { z, ZodError } from 'zod';

import type { AgenticAgent } from '../../agent.js';
import { describeErrors, type JsonObject, newId } from '../../wire.js';
import { eventStream, type Producer } from '../events.js';
import { type IncomingMessage, message, opening, resuming } from './input.js';
import { Dialect, RpcError } from './protocol.js';
import { TaskStore } from './store.js';
import { LiveTask } from './task.js';
import { type Caller, TaskWorker } from './worker.js';

const LEGACY_METHODS = new Map([
  ['message/send', 'SendMessage'],
  ['message/stream', 'SendStreamingMessage'],
  ['tasks/get', 'GetTask'],
  ['tasks/cancel', 'CancelTask'],
  ['tasks/resubscribe', 'SubscribeToTask'],
]);

const call = z.object({
  jsonrpc: z.literal('2.0'),
  id: z.union([z.string(), z.number()]).nullable().default(null),
  method: z.string(),
  params: z.unknown().optional(),
});

const historyLength = z.int().min(0).optional();
const taskParams = z.object({ id: z.string(), historyLength });
const sendParams = z.object({
  message,
  configuration: z
    .object({
      returnImmediately: z.boolean().optional(),
      blocking: z.boolean().optional(),
      historyLength,
    })
    .nullish(),
});

export class A2aEndpoint {
  readonly #tasks = new TaskStore();

  /** A verified caller's tool calls always go to `mcpUrl`, whatever its message says. */
  constructor(
    private readonly agent: AgenticAgent,
    private readonly mcpUrl?: string,
  ) {}

  readonly answer = async (body: unknown, headers: Headers, userId?: string): Promise<Response> => {
    const { data: request } = call.safeParse(body);
    const reply = (fields: JsonObject) => ({ jsonrpc: '2.0', id: request?.id ?? null, ...fields });
    try {
      if (body === undefined) throw new RpcError('notJson', 'The body is not JSON.');
      if (!request) throw new RpcError('invalidRequest', 'Send one JSON-RPC 2.0 request.');
      const result = await this.#call(request.method, request.params, { headers, userId });
      if (typeof result !== 'function') return Response.json(reply({ result }));
      return eventStream((send, gone) => result((event) => send(reply({ result: event })), gone));
    } catch (thrown) {
      const error =
        thrown instanceof ZodError ? new RpcError('invalidParams', describeErrors(thrown)) : thrown;
      if (!(error instanceof RpcError)) throw error;
      return Response.json(reply({ error: { code: error.code, message: error.message } }));
    }
  };

  async #call(method: string, params: unknown, caller: Caller): Promise<JsonObject | Producer> {
    const version = caller.headers.get('a2a-version') || '0.3';
    if (!/^(1\.|0\.3)/.test(version)) throw new RpcError('wrongVersion', 'Use A2A 1.0 or 0.3.');
    const dialect = new Dialect(LEGACY_METHODS.has(method));
    const named = () => this.#tasks.get(ownerOf(caller), taskParams.parse(params).id);
    switch (LEGACY_METHODS.get(method) ?? method) {
      case 'SendMessage': {
        const { message: said, configuration: wanted } = sendParams.parse(params);
        const task = this.#start(said, caller);
        if (!wanted?.returnImmediately && wanted?.blocking !== false) await task.follow();
        return dialect.sent(task, task.snapshot(wanted?.historyLength));
      }
      case 'SendStreamingMessage':
        return following(this.#start(sendParams.parse(params).message, caller), dialect);
      case 'SubscribeToTask': {
        const task = named();
        if (task.hasEnded) throw new RpcError('unsupported', 'The task has ended. Get it.');
        return following(task, dialect);
      }
      case 'GetTask': {
        const task = named();
        return dialect.task(task, task.snapshot(taskParams.parse(params).historyLength));
      }
      case 'CancelTask': {
        const task = named();
        if (task.hasEnded) throw new RpcError('notCancelable', 'The task has ended.');
        task.setStatus('canceled');
        task.cancellation.abort();
        return dialect.task(task, task.snapshot());
      }
      default:
        throw toRpcError(method);
    }
  }

  #start(said: IncomingMessage, caller: Caller): LiveTask {
    const owner = ownerOf(caller);
    const task = said.taskId ? this.#resumed(said.taskId, said, owner) : this.#new(said, owner);
    // A caller that lost its connection looks for this id to learn that the message arrived.
    task.history = [
      ...task.history,
      { messageId: said.messageId, role: 'user', parts: said.parts },
    ];
    this.#tasks.admit(owner, task);
    const work = new TaskWorker(this.agent, task, said, caller);
    const mcpUrl = caller.userId === undefined ? said.governance.mcpUrl : this.mcpUrl;
    // Start on the next tick, so that the caller subscribes before any text is streamed.
    setImmediate(() => void work.run(mcpUrl));
    return task;
  }

  #new(said: IncomingMessage, owner: string): LiveTask {
    const before = this.#tasks.lastReplyIn(owner, said.contextId ?? '');
    const conversation = opening(said, before?.conversation);
    const task = new LiveTask(newId(), said.contextId || newId(), conversation);
    // Two callers may invent the same context id, so only ids that we issued keep a history.
    task.isRemembered = !!before || !said.contextId;
    return task;
  }

  #resumed(id: string, said: IncomingMessage, owner: string): LiveTask {
    const carried = said.governance.continuation;
    if (carried && !this.#tasks.has(owner, id)) {
      const task = new LiveTask(id, said.contextId || newId(), resuming(said, carried));
      return Object.assign(task, { isResumed: true });
    }
    const { status, contextId, conversation, history, isRemembered } = this.#tasks.get(owner, id);
    if (status.state !== 'input-required') {
      throw new RpcError('unsupported', 'The task asks for no input. Send no `taskId`.');
    }
    if (said.contextId && said.contextId !== contextId) {
      throw new RpcError('invalidParams', `That task belongs to the context ${contextId}.`);
    }
    const task = new LiveTask(id, contextId, resuming(said, carried ?? conversation));
    return Object.assign(task, { history, isRemembered, isResumed: true });
  }
}

/** The user that the orchestrator's token names, and the Authorization header. */
function ownerOf({ userId, headers }: Caller): string {
  return JSON.stringify([userId, headers.get('authorization')]);
}

function following(task: LiveTask, dialect: Dialect): Producer {
  return (send, gone) => {
    send(dialect.sent(task, task.snapshot()));
    return task.follow((update) => send(dialect.update(task, update)), gone);
  };
}

function toRpcError(method: string): RpcError {
  if (/pushNotificationConfig/i.test(method)) {
    return new RpcError('noPush', 'Subscribe to the task instead.');
  }
  if (method === 'ListTasks') {
    return new RpcError('unsupported', 'A task is shown only to a caller who has its id.');
  }
  if (method === 'GetExtendedAgentCard' || method === 'agent/getAuthenticatedExtendedCard') {
    return new RpcError('unsupported', 'This agent has only its ordinary card.');
  }
  return new RpcError('noSuchMethod', 'A2A has no such method.');
}
