/** Reads a JSON Schema, or a library's schema through Standard Schema's interfaces. */

import type { ToolDefinition } from '../declarations.js';
import { isObject, type JsonObject } from '../wire.js';

interface Validation {
  readonly issues?: readonly { readonly message: string }[];
}

/** The part of Standard Schema and Standard JSON Schema that is used here. */
interface StandardSchema<Arguments> {
  readonly '~standard': {
    readonly vendor: string;
    readonly types?: { readonly output: Arguments };
    readonly validate?: (value: unknown) => Validation | Promise<Validation>;
    readonly jsonSchema?: {
      readonly output: (options: { target: string; libraryOptions?: JsonObject }) => JsonObject;
    };
  };
}

export type InputSchema<Arguments = unknown> =
  StandardSchema<Arguments> | ((JsonObject | object) & { '~standard'?: never });

/** How the tool is first registered. What is left out takes the orchestrator's default. */
export interface ToolSettings {
  description?: string;
  category?: string;
  riskLevel?: ToolDefinition['riskLevel'];
  /** Whether running it twice does no harm. */
  idempotent?: boolean;
  /** How long it may run before its outcome counts as unknown. */
  timeoutSeconds?: number;
  tags?: string[];
  argumentKinds?: Record<string, string>;
  baseDirectory?: string;
  trustedResult?: boolean;
  /** The default is true, unless it is read-only. */
  requireApproval?: boolean;
}

export interface FunctionDeclaration extends ToolSettings {
  name: string;
  inputSchema: JsonObject;
}

export function jsonSchemaOf(tool: string, schema: InputSchema): JsonObject {
  const standard = (schema as InputSchema | undefined)?.['~standard'];
  if (standard && !standard.jsonSchema) {
    throw new TypeError(
      `The ${standard.vendor} schema of ${tool} cannot give a JSON Schema. Pass a JSON Schema, ` +
        'or a schema that implements Standard JSON Schema, as those of Zod 4.2 and later do.',
    );
  }
  // A framework parses before it calls the function, so the rules see the schema's output.
  const json: unknown =
    standard?.jsonSchema?.output({
      target: 'draft-2020-12',
      libraryOptions: standard.vendor === 'zod' ? { unrepresentable: 'any' } : undefined,
    }) ?? schema;
  if (!isObject(json) || json.type !== 'object') {
    throw new TypeError(
      `The inputSchema of ${tool} must have the type "object": ` +
        'a governed function takes its arguments in one object.',
    );
  }
  return json;
}

/**
 * Holds edited arguments to the checks that a JSON Schema cannot state, such as Zod's `refine`.
 * The parsed value is not used, because a transform applied twice would change what was approved.
 */
export async function checkEdit(schema: InputSchema, given: unknown, edited: unknown) {
  const standard = schema['~standard'];
  const issues = (await standard?.validate?.(edited))?.issues;
  // A schema that refuses its own output can say nothing about the edit.
  if (!issues || (await standard?.validate?.(given))?.issues) return;
  throw new TypeError(issues.map(({ message }) => message).join('; '));
}
