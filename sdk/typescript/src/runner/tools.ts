/** Tools that run in the caller's own process. */

import type { z } from 'zod';

import { toJson } from '../calls/values.js';
import { AgentError, CallError, ToolError } from '../errors.js';
import { describeErrors, isObject, type JsonObject } from '../wire.js';
import { checkOptions } from './options.js';

export interface ToolContext {
  runId: string;
  /** The same for no other call. */
  requestId: string;
  deadlineAt: string;
  /** Aborted when the run no longer waits for the result. */
  signal: AbortSignal;
}

export interface LocalTool<Input extends z.ZodType = z.ZodType> {
  name: string;
  description: string;
  input: Input;
  execute(input: z.output<Input>, context: ToolContext): unknown;
}

export type ClientToolHandler = (input: JsonObject, context: ToolContext) => unknown;

export interface ServedTool {
  declaration: JsonObject;
  call: ClientToolHandler;
}

/** Defines the function behind a manifest's `local` tool. */
export function tool<Input extends z.ZodType>(definition: LocalTool<Input>): LocalTool<Input> {
  serve(definition); // Report a mistake where the tool is defined.
  return definition;
}

export function localTools(tools: readonly LocalTool[]): Map<string, ServedTool> {
  if (!(Symbol.iterator in Object(tools))) {
    throw new TypeError('`tools` must be a list, such as [tool({ name, … })].');
  }
  const named = new Map<string, ServedTool>();
  for (const each of tools) {
    const served = serve(each);
    if (named.has(each.name)) throw new TypeError(`Two tools are named ${each.name}. Rename one.`);
    named.set(each.name, served);
  }
  return named;
}

/** The manifest describes these tools, so only their names are declared. */
export function clientTools(handlers: Record<string, ClientToolHandler>): Map<string, ServedTool> {
  const served = Object.entries(handlers).map(([name, call]): [string, ServedTool] => {
    if (typeof call !== 'function') throw new TypeError(`The tool ${name} must be a function.`);
    return [name, { declaration: { name }, call }];
  });
  return new Map(served);
}

/** Runs the tool, and returns its `result` or its `error`. */
export async function answerOf(served: ServedTool, input: JsonObject, context: ToolContext) {
  let result: unknown;
  try {
    result = await served.call(input, context);
  } catch (error) {
    return { error: context.signal.aborted ? 'The call was stopped.' : messageForModel(error) };
  }
  try {
    return { result: toJson(result) };
  } catch (error) {
    console.error(`The result of the tool ${String(served.declaration.name)} is not JSON:`, error);
    return { error: 'The tool ran, but its result is not JSON.' };
  }
}

function serve(definition: LocalTool): ServedTool {
  checkOptions('A tool', definition, ['name', 'description', 'input', 'execute']);
  const { name, description, input } = definition;
  if (!name || typeof definition.execute !== 'function') {
    throw new TypeError('A tool needs a `name` and an `execute` function.');
  }
  return {
    declaration: { name, description, inputSchema: schemaOf(name, input) },
    async call(given, context) {
      const parsed = await input.safeParseAsync(given);
      if (!parsed.success)
        throw new ToolError(`Invalid arguments: ${describeErrors(parsed.error)}`);
      context.signal.throwIfAborted();
      return definition.execute(parsed.data, context);
    },
  };
}

function schemaOf(name: string, input: unknown): JsonObject {
  if (!isObject(input) || typeof input.toJSONSchema !== 'function') {
    throw new TypeError(
      `The \`input\` of ${name} must be a schema of Zod 4.2 or later. Import \`z\` from this package.`,
    );
  }
  let schema: JsonObject;
  try {
    schema = { ...(input as unknown as z.ZodType).toJSONSchema({ io: 'input' }) };
  } catch (cause) {
    throw new TypeError(`JSON cannot describe the \`input\` of ${name} (${String(cause)}).`, {
      cause,
    });
  }
  if (schema.type !== 'object') throw new TypeError(`The \`input\` of ${name} must be a z.object.`);
  delete schema.$schema;
  return schema;
}

/** Logs the error and returns only its type, because its text may contain a secret. */
function messageForModel(error: unknown): string {
  if (error instanceof ToolError || error instanceof AgentError || error instanceof CallError) {
    return error.message || 'The tool failed, and gave no reason.';
  }
  console.error('A tool failed:', error);
  const kind = error instanceof Error ? error.constructor.name : 'an error';
  return `The tool raised ${kind}. Its program's log has the traceback.`;
}
