/** The loop that an agent runs over A2A, where it calls tools through the orchestrator's `/mcp`. */

import { AgentError, PlatformError } from './errors.js';
import type { Exchange, Handler } from './exchange.js';
import { APPROVAL_PENDING, failedCall } from './mcp-client.js';
import { type ValidResponse, validateResponse } from './responses.js';
import type { ToolCall, ToolResult } from './turns.js';

// `/mcp` allows a caller 64 open calls, and a turn may request more.
const CALLS_AT_ONCE = 32;

/** A call waits for a person. The orchestrator resumes the task once all calls have settled. */
export class CallsPending extends AgentError {}

/** Runs turns and their tool calls until a response ends or pauses the task. */
export async function runLoop(
  exchange: Exchange,
  onTurn: Handler,
  maxTurns: number,
): Promise<ValidResponse> {
  for (;;) {
    await runCalls(exchange);
    exchange.setting.signal.throwIfAborted();
    if (exchange.conversation.turnNumber >= maxTurns) {
      throw new AgentError(`The agent took ${maxTurns} turns. Raise its \`maxTurns\` if need be.`);
    }
    const response = validateResponse(await onTurn(exchange.request()));
    if (response.nextAction !== 'await_tool_results') return response;
    exchange.add(response);
  }
}

/** Runs the pending calls. After a pause it resends all, and idempotency keys prevent repeats. */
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
  if (!mcp) return failedCall(call, 'tool_unavailable', 'Only the orchestrator can offer tools.');
  // The key is not the call's own id, because agents reuse ids.
  const idempotencyKey = `turn-${exchange.conversation.turnNumber}-call-${position}`;
  try {
    const result = await mcp.callTool(call.name, call.arguments, { idempotencyKey, wait: false });
    return { ...result, toolCallId: call.id };
  } catch (error) {
    if (!(error instanceof PlatformError)) throw error;
    throw new AgentError(`The call of ${call.name} got no result. ${error.detail}`);
  }
}
