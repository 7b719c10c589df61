/** Runs the agent for one A2A message, in the background, even if the caller disconnects. */

import type { AgenticAgent } from '../../agent.js';
import { AgentError, PlatformError, publicError } from '../../errors.js';
import { Exchange } from '../../exchange.js';
import { PlatformMCPClient } from '../../mcp-client.js';
import type { ValidResponse } from '../../responses.js';
import type { Envelope } from '../../surfaces/a2ui.js';
import { questionOf } from '../../surfaces/builders.js';
import { CallsPending } from '../../tool-loop.js';
import { DELEGATION_TOKEN_HEADER, GOVERNANCE, type JsonObject, newId } from '../../wire.js';
import type { IncomingMessage } from './input.js';
import type { State } from './protocol.js';
import type { LiveTask } from './task.js';

const A2UI = { mimeType: 'application/json+a2ui' };

export interface Caller {
  headers: Headers;
  userId?: string;
}

export class TaskWorker {
  readonly #exchange: Exchange;

  constructor(
    private readonly agent: AgenticAgent,
    private readonly task: LiveTask,
    { governance }: IncomingMessage,
    private readonly caller: Caller,
  ) {
    this.#exchange = new Exchange(task.conversation, task, {
      sessionId: governance.sessionId || task.contextId,
      signal: task.cancellation.signal,
      tools: [],
      skills: governance.skills,
      userId: caller.userId,
    });
  }

  /** Runs the task. It never rejects, because a failure is recorded on the task. */
  async run(mcpUrl?: string | null): Promise<void> {
    try {
      if (mcpUrl && this.caller.headers.has(DELEGATION_TOKEN_HEADER)) await this.#connect(mcpUrl);
      this.#close(await this.#exchange.ask((request) => this.agent.onA2aMessage(request)));
    } catch (error) {
      if (error instanceof CallsPending) this.#pause('', [], 'tool_calls');
      else if (this.task.isWorking) this.#rest('failed', publicError(error).message);
    }
  }

  async #connect(url: string): Promise<void> {
    const { setting } = this.#exchange;
    try {
      const { headers } = this.caller;
      setting.mcp = new PlatformMCPClient(url, { headers, signal: setting.signal });
      setting.tools = await setting.mcp.listTools();
    } catch (error) {
      if (!(error instanceof PlatformError)) throw error;
      throw new AgentError(`The agent could not list its tools. ${error.detail}`);
    }
  }

  #close(response: ValidResponse): void {
    if (!response.messages.length) this.task.clearArtifact();
    if (response.nextAction === 'done') {
      this.#rest('completed', '', [], { state: JSON.stringify(this.task.conversation.state) });
    } else if (response.nextAction === 'await_approval') {
      const { prompt, envelopes } = questionOf(response);
      this.#pause(prompt, envelopes);
    } else {
      throw new AgentError('Over A2A, `onA2aMessage` must run its tool calls, not return them.');
    }
  }

  #pause(text: string, envelopes: Envelope[], awaiting?: 'tool_calls'): void {
    const continuation = JSON.stringify(this.task.conversation);
    this.#rest('input-required', text, envelopes, { awaiting, continuation });
  }

  #rest(state: State, text: string, envelopes: Envelope[] = [], governance?: JsonObject): void {
    this.task.setStatus(state, {
      messageId: newId(),
      taskId: this.task.id,
      contextId: this.task.contextId,
      role: 'agent',
      parts: [{ text }, ...envelopes.map((data) => ({ data, metadata: A2UI }))],
      metadata: { [GOVERNANCE]: { usage: this.#exchange.usage, ...governance } },
      extensions: [GOVERNANCE],
    });
  }
}
