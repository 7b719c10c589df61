/** An MCP client for the orchestrator's tools, for an agent that runs its own loop. */

import { setTimeout as sleep } from 'node:timers/promises';

import {
  addressOf,
  asUnreachable,
  authorization,
  isEventStream,
  serverEvents,
} from './client/http.js';
import { PlatformError, UnreachableError } from './errors.js';
import type { Tool, ToolCall, ToolResult } from './turns.js';
import {
  filePart,
  FORWARDED_HEADERS,
  isObject,
  type JsonObject,
  newId,
  tryParseJson,
} from './wire.js';

export const APPROVAL_PENDING = 'approval_pending';

// The orchestrator serves this protocol version without sessions, so requests are independent.
const PROTOCOL = {
  'mcp-protocol-version': '2025-11-25',
  accept: 'application/json, text/event-stream',
  'content-type': 'application/json',
  'x-tool-listing': 'all',
};
const RETRY_AFTER_SECONDS = [0.25, 0.5, 1, 2, 4, 8, 15, 30];
// JSON-RPC's "internal error" code means that the orchestrator is stopping or its database is down.
const TRY_AGAIN = -32603;

export interface MCPClientOptions {
  /** An agent key. */
  token?: string;
  /** The headers of an A2A request. Only the delegation and trace headers are forwarded. */
  headers?: Headers | Record<string, string>;
  signal?: AbortSignal;
}

interface ToolPage {
  tools: { name: string; description?: string; inputSchema: JsonObject }[];
  nextCursor?: string;
}

interface Block {
  text?: string;
  data?: string;
  blob?: string;
  mimeType?: string;
  resource?: Block;
}

interface CallResult {
  content: Block[];
  structuredContent?: unknown;
  isError?: boolean;
}

export class PlatformMCPClient {
  readonly #url: string;
  readonly #headers: Record<string, string>;
  readonly #signal?: AbortSignal;

  /** `url` is the orchestrator's address, with or without `/mcp`. */
  constructor(url: string, { token, headers, signal }: MCPClientOptions = {}) {
    const forwarded = [...new Headers(headers)].filter(([key]) => FORWARDED_HEADERS.includes(key));
    const address = addressOf(url);
    this.#url = new URL(address).pathname.endsWith('/mcp') ? address : `${address}/mcp`;
    this.#headers = { ...PROTOCOL, ...authorization(token), ...Object.fromEntries(forwarded) };
    this.#signal = signal;
  }

  async listTools(): Promise<Tool[]> {
    const tools: Tool[] = [];
    let cursor: string | undefined;
    do {
      const page = (await this.#request('tools/list', { cursor })) as ToolPage;
      for (const { name, description = '', inputSchema } of page.tools) {
        tools.push({ name, description, parameters: inputSchema });
      }
      cursor = page.nextCursor;
    } while (cursor);
    return tools;
  }

  /**
   * Calls a tool. A call that still needs a person returns the error `approval_pending`,
   * immediately if `wait` is false. Repeat it with the same `idempotencyKey` to get its result.
   */
  async callTool(
    name: string,
    args: JsonObject = {},
    { idempotencyKey = newId(), wait = true }: { idempotencyKey?: string; wait?: boolean } = {},
  ): Promise<ToolResult> {
    const _meta = {
      'orchestrator/idempotencyKey': idempotencyKey,
      'orchestrator/wait': wait ? undefined : false,
      traceparent: this.#headers.traceparent,
      tracestate: this.#headers.tracestate,
    };
    const result = await this.#request('tools/call', { name, arguments: args, _meta });
    const { content, structuredContent: structured, isError } = result as CallResult;
    const parts = content.map(contentPart);
    const texts = parts.filter(({ type }) => type === 'text').map(({ text }) => text);
    const output = texts.length || !structured ? texts.join('\n') : JSON.stringify(structured);
    const error = isError ? errorCode(output) : undefined;
    const files = texts.length < parts.length && { parts };
    return { toolCallId: idempotencyKey, name, output, ...files, structured, error };
  }

  /** Retries while the orchestrator restarts. Idempotency keys make that safe. */
  async #request(method: string, params: JsonObject): Promise<unknown> {
    const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method, params });
    for (const seconds of RETRY_AFTER_SECONDS) {
      try {
        const reply = await this.#send(body);
        if (isObject(reply)) {
          if (!isObject(reply.error)) return reply.result;
          const { code, message } = reply.error;
          if (code !== TRY_AGAIN) throw new PlatformError(String(message), 'mcp_error');
        }
      } catch (error) {
        if (!(asUnreachable(this.#url, error) instanceof UnreachableError)) throw error;
      }
      await sleep(seconds * 1000, undefined, { signal: this.#signal });
    }
    throw new UnreachableError(`No answer from ${this.#url}.`, 'unreachable');
  }

  /** Returns the JSON-RPC result, or undefined if the request should be retried. */
  async #send(body: string): Promise<unknown> {
    const response = await fetch(this.#url, {
      method: 'POST',
      body,
      headers: this.#headers,
      signal: this.#signal,
      redirect: 'manual',
    });
    if (response.status >= 500 || response.status === 429) return response.body?.cancel();
    if (!response.ok) {
      const said = (await response.text()).slice(0, 500);
      throw new PlatformError(`/mcp answered ${response.status}: ${said}`, 'refused');
    }
    if (!isEventStream(response)) return response.json();
    for await (const { data } of serverEvents(response)) {
      const reply = tryParseJson(data);
      if (isObject(reply) && 'id' in reply) return reply;
    }
    return undefined;
  }
}

/** Converts an MCP content block to what an agent would get for it over AG-UI. */
function contentPart(block: Block): JsonObject {
  const { text, data, blob, mimeType } = block.resource ?? block;
  const content = data ?? blob;
  if (text === undefined && content) return filePart('data', content, mimeType);
  return { type: 'text', text: text ?? JSON.stringify(block) };
}

/** Returns the code in a failed call's output, which is `{"error": {"code", "message"}}`. */
export function errorCode(output: string): string {
  const said = tryParseJson(output);
  const code = isObject(said) && isObject(said.error) && said.error.code;
  return typeof code === 'string' ? code : 'tool_error';
}

export function failedCall({ id, name }: ToolCall, code: string, message: string): ToolResult {
  const output = JSON.stringify({ error: { code, message } });
  return { toolCallId: id, name, output, error: code };
}
