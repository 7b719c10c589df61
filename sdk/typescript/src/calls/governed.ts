/** `governed`, which puts a function of the program's own behind the orchestrator's gateway. */

import { isDeepStrictEqual, types } from 'node:util';

import { CallRefusedError } from '../errors.js';
import { isObject, type JsonObject } from '../wire.js';
import { defaultClient, messageOf } from './client.js';
import { type CallOptions, currentContext, inside, overlaid, refuseUnknown } from './context.js';
import {
  checkEdit,
  type FunctionDeclaration,
  type InputSchema,
  jsonSchemaOf,
  type ToolSettings,
} from './schemas.js';
import { restored, toJson } from './values.js';

export interface GovernedOptions<Arguments>
  extends ToolSettings, Pick<CallOptions, 'waitSeconds' | 'onWaiting' | 'client'> {
  /** A JSON Schema of an object, or a Standard JSON Schema such as Zod's. */
  inputSchema: InputSchema<Arguments>;
  /** The tool's name. The default is the function's, which a minifier may change. */
  name?: string;
  /** Short for the category `read-only`. */
  readOnly?: boolean;
}

const OPTIONS = [
  'inputSchema',
  'name',
  'readOnly',
  'description',
  'category',
  'riskLevel',
  'idempotent',
  'timeoutSeconds',
  'tags',
  'argumentKinds',
  'baseDirectory',
  'trustedResult',
  'requireApproval',
  'waitSeconds',
  'onWaiting',
  'client',
];
const declarations = new WeakMap<object, FunctionDeclaration>();

/**
 * Wraps a function so that it runs only when the orchestrator allows, with the approved arguments.
 * Those are its first parameter. Any others, such as a framework's context, pass through unseen.
 */
export function governed<Arguments extends object, Rest extends unknown[], Result>(
  body: (args: Arguments, ...rest: Rest) => Result,
  options: GovernedOptions<Arguments>,
): (args: Arguments, ...rest: Rest) => Promise<Awaited<Result>> {
  const {
    name = body.name,
    inputSchema,
    readOnly,
    waitSeconds,
    onWaiting,
    client,
    ...tool
  } = options;
  checkDefinition(name, body, options);
  const own = overlaid({}, { waitSeconds, onWaiting, client });

  async function call(this: unknown, args: Arguments, ...rest: Rest) {
    // The code around a call knows better than the definition whether it can wait.
    const settings = overlaid(own, currentContext());
    const sent = argumentsAsJson(name, args, settings);
    const prepare = async (approved: JsonObject) => {
      const chosen = restored(args, approved) as Arguments;
      if (!isDeepStrictEqual(approved, sent)) await checkEdit(inputSchema, args, chosen);
      return () => inside(() => body.call(this, chosen, ...rest));
    };
    return (settings.client ?? defaultClient()).run(name, sent, prepare, settings);
  }

  declarations.set(call, {
    ...(readOnly && { category: 'read-only' }),
    ...tool,
    name,
    inputSchema: jsonSchemaOf(name, inputSchema),
  });
  Object.defineProperties(call, { name: { value: name }, length: { value: body.length } });
  return call as (args: Arguments, ...rest: Rest) => Promise<Awaited<Result>>;
}

/** Returns the tool that a governed function stands for, and undefined for anything else. */
export function declarationOf(value: unknown): FunctionDeclaration | undefined {
  return typeof value === 'function' ? declarations.get(value) : undefined;
}

function checkDefinition(name: string, body: object, options: GovernedOptions<unknown>): void {
  if (!name) throw new TypeError('A governed function needs a name. Pass `name`.');
  if (types.isGeneratorFunction(body)) {
    throw new TypeError(`${name} is a generator, which has no one result to check. Return a list.`);
  }
  refuseUnknown(options, OPTIONS);
  if (options.readOnly && (options.category ?? 'read-only') !== 'read-only') {
    throw new TypeError('`readOnly` sets the category. Give only one of the two.');
  }
}

function argumentsAsJson(tool: string, args: unknown, { key = '', sessionId }: CallOptions) {
  let fault = 'It takes them in one object.';
  try {
    const json = toJson(args ?? {});
    if (isObject(json)) return json;
  } catch (error) {
    fault = messageOf(error);
  }
  const detail = `The arguments of ${tool} cannot be sent. ${fault}`;
  throw new CallRefusedError(detail, 'invalid_arguments', { tool, key, sessionId });
}
