/** The mock platform's tools, whose results are worded like the real orchestrator's. */

import { AssertionError } from 'node:assert';

import { Validator } from '@cfworker/json-schema';

import type { AgenticAgent } from '../agent.js';
import type { Tool } from '../turns.js';
import { asText, isObject, type JsonObject, tryParseJson } from '../wire.js';
import { failureMessage, toolMessage } from './segments.js';

/** Returns text or JSON. It may be async, or throw. */
export type ToolHandler = (args: JsonObject) => unknown;

export interface ToolOptions {
  description?: string;
  inputSchema?: JsonObject;
  /** The default is what the agent declares for this tool. */
  requireApproval?: boolean;
  /** Whether an approver may replace the arguments. */
  allowEdit?: boolean;
}

export interface RecordedCall {
  id: string;
  name: string;
  /** After an edit, these are the approver's arguments. */
  arguments: JsonObject;
  sessionId: string;
  status: 'waiting' | 'succeeded' | 'failed';
  /** The text that the agent gets. */
  output?: string;
  /** The code of a failed call. */
  error?: string;
  edited?: boolean;
}

/** The tool message of each call that has settled. */
export const replies = new WeakMap<RecordedCall, JsonObject>();

export function fail(call: RecordedCall, code: string, message: string): void {
  const reply = failureMessage(call.id, code, message);
  replies.set(call, reply);
  Object.assign(call, { status: 'failed', error: code, output: reply.content });
}

function succeed(call: RecordedCall, result: unknown): void {
  let output = asText(result ?? '');
  const metadata = isObject(result) ? { structuredContent: tryParseJson(output) } : {};
  if (call.edited) {
    output =
      `An approver replaced your arguments with ${asText(call.arguments)}. ` +
      `Do not try the original ones again.\n${output}`;
  }
  replies.set(call, { ...toolMessage(call.id, output), metadata });
  Object.assign(call, { status: 'succeeded', output });
}

const callableName = (name: string): string => name.replace(/[^\w-]/gu, '_');

/** Returns whether the grant that the agent declares for this tool requires approval. */
export function needsApproval(agent: AgenticAgent, name: string): boolean {
  const declared = [
    ...agent.newTools,
    ...agent.requiredTools.flatMap((it) => [it, { ...it, name: it.toolId }]),
  ];
  return declared.some(
    ({ name: each = '', conditions }) =>
      callableName(each) === callableName(name) &&
      Boolean(conditions?.requireApproval || conditions?.approvalPolicy),
  );
}

export class MockTool {
  readonly offered: Tool;
  readonly requireApproval: boolean;
  readonly allowEdit: boolean;
  readonly #schema: Validator;

  constructor(
    name: string,
    private readonly handler: ToolHandler,
    options: ToolOptions,
  ) {
    const { description = '', inputSchema: parameters = { type: 'object' } } = options;
    this.offered = { name: callableName(name), description, parameters };
    this.requireApproval = options.requireApproval ?? false;
    this.allowEdit = options.allowEdit ?? false;
    this.#schema = new Validator(structuredClone(parameters), '2020-12');
  }

  complaintAbout(args: unknown): string | undefined {
    const fault = this.#schema.validate(args).errors.at(-1);
    const lead = `The arguments do not fit the schema of '${this.offered.name}'.`;
    return fault && `${lead} ${fault.instanceLocation.slice(1) || '/'}: ${fault.error}`;
  }

  async run(call: RecordedCall): Promise<void> {
    try {
      succeed(call, await this.handler(structuredClone(call.arguments)));
    } catch (error) {
      if (error instanceof AssertionError) throw error; // This is the test's own failure.
      const why = error instanceof Error ? error.message : String(error);
      fail(call, 'tool_error', why || 'The tool failed, and gave no reason.');
    }
  }
}
