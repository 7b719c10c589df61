/** Handles one request to an agent. Per-caller data lives here and never on the shared agent. */

import type { Conversation } from './conversation.js';
import { AgentError, publicError } from './errors.js';
import type { PlatformMCPClient } from './mcp-client.js';
import { msg } from './replies.js';
import { type ValidResponse, validateResponse } from './responses.js';
import {
  AG_UI_INVOCATION,
  type AgentTurnRequest,
  type AgentTurnResponse,
  type Skill,
  type TokenUsage,
  type Tool,
} from './turns.js';
import { newId } from './wire.js';

export type Handler = (request: AgentTurnRequest) => AgentTurnResponse | Promise<AgentTurnResponse>;

/** Receives the agent's messages as they stream. */
export interface MessageSink {
  text(messageId: string, delta: string): void;
  end(messageId: string): void;
}

export interface Setting {
  sessionId: string;
  signal: AbortSignal;
  tools: Tool[];
  skills: Skill[];
  pageContext?: AgentTurnRequest['pageContext'];
  userId?: string;
  overAgUi?: boolean;
  mcp?: PlatformMCPClient;
}

// A symbol key survives `{ ...request }`, and is left out of JSON.
const EXCHANGE = Symbol('exchange');

export function exchangeOf(request: AgentTurnRequest): Exchange {
  const exchange = (request as { [EXCHANGE]?: Exchange })[EXCHANGE];
  if (!exchange) throw new AgentError('Give onA2aMessage the request that the server made.');
  return exchange;
}

export class Exchange {
  readonly usage: TokenUsage[] = [];
  lastMessageId?: string;
  #streamed = '';

  constructor(
    readonly conversation: Conversation,
    private readonly audience: MessageSink,
    readonly setting: Setting,
  ) {}

  request(): AgentTurnRequest {
    const { conversation } = this;
    const { tools, skills, sessionId, userId, signal, overAgUi } = this.setting;
    const request: AgentTurnRequest = {
      messages: conversation.messages.map((message) => ({ ...message })),
      turnNumber: conversation.turnNumber,
      toolResults: conversation.results,
      context: { ...conversation.context(), ...(overAgUi && { [AG_UI_INVOCATION]: true }) },
      tools,
      skills,
      pageContext: this.setting.pageContext ?? [],
      sessionId,
      userId,
      signal,
      stream: (text) => this.#stream(text),
    };
    return Object.assign(request, { [EXCHANGE]: this });
  }

  /** Calls the handler and adds its response to the conversation. Throws only AgentError. */
  async ask(handler: Handler): Promise<ValidResponse> {
    try {
      return this.add(validateResponse(await handler(this.request())));
    } catch (error) {
      throw this.setting.signal.aborted ? new AgentError('It was cancelled.') : publicError(error);
    }
  }

  add(response: ValidResponse): ValidResponse {
    const streamed = this.#streamed;
    this.#endMessage();
    const unseen = response.messages.filter(
      ({ content }) => content && !(streamed && content.trim() === streamed.trim()),
    );
    for (const { content } of unseen) {
      this.#stream(content);
      this.#endMessage();
    }
    const messages = streamed ? [msg('assistant', streamed), ...unseen] : unseen;
    if (response.tokenUsage) this.usage.push(response.tokenUsage);
    this.conversation.add({ ...response, messages });
    return { ...response, messages };
  }

  #stream(delta: string): void {
    if (!delta) return;
    if (!this.#streamed || !this.lastMessageId) this.lastMessageId = newId();
    this.#streamed += delta;
    this.audience.text(this.lastMessageId, delta);
  }

  #endMessage(): void {
    if (this.#streamed && this.lastMessageId) this.audience.end(this.lastMessageId);
    this.#streamed = '';
  }
}
