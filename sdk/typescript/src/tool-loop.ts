/** Over A2A an agent runs its own loop, and makes its calls through the platform's `/mcp`. */

import { AgentError, PlatformError } from './errors.js';
import type { Exchange, Handler } from './exchange.js';
import { APPROVAL_PENDING, failedCall } from './mcp-client.js';
import { type Checked, checked } from './responses.js';
import type { ToolCall, ToolResult } from './turns.js';

// `/mcp` refuses a caller's 65th open call, and a turn may declare more.
const CALLS_AT_ONCE = 32;

/** A call waits for a person. The platform continues the task once all have settled. */
export class CallsPending extends AgentError {}

/** Returns the response that ends or pauses the task. */
export async function untilItStops(
  exchange: Exchange,
  onTurn: Handler,
  maxTurns: number,
): Promise<Checked> {
  for (;;) {
    await runCalls(exchange);
    exchange.setting.signal.throwIfAborted();
    if (exchange.conversation.turnNumber >= maxTurns) {
      throw new AgentError(`The agent took ${maxTurns} turns. Raise its \`maxTurns\` if need be.`);
    }
    const response = checked(await onTurn(exchange.request()));
    if (response.nextAction !== 'await_tool_results') return response;
    exchange.add(response);
  }
}

/** After a wait it makes them all again: their keys join each to its first time. */
async function runCalls(exchange: Exchange): Promise<void> {
  const { calls } = exchange.conversation;
  if (!calls.length) return;
  const results: ToolResult[] = [];
  const queue = calls.entries();
  const work = async () => {
    for (const [n, call] of queue) results[n] = await run(exchange, n, call);
  };
  await Promise.all(Array.from({ length: CALLS_AT_ONCE }, work));
  if (results.some(({ error }) => error === APPROVAL_PENDING)) {
    throw new CallsPending('A call waits for a person.');
  }
  exchange.conversation.settle(results);
}

async function run(exchange: Exchange, position: number, call: ToolCall): Promise<ToolResult> {
  const { mcp } = exchange.setting;
  if (!mcp) return failedCall(call, 'tool_unavailable', 'Only the platform can offer tools.');
  // Not the call's own id, since agents reuse theirs.
  const idempotencyKey = `turn-${exchange.conversation.turnNumber}-call-${position}`;
  try {
    const result = await mcp.callTool(call.name, call.arguments, { idempotencyKey, wait: false });
    return { ...result, toolCallId: call.id };
  } catch (error) {
    if (!(error instanceof PlatformError)) throw error;
    throw new AgentError(`The call of ${call.name} got no result. ${error.detail}`);
  }
}
