/** The header names and JSON helpers that the SDK uses to talk to the orchestrator. */

import { randomUUID } from 'node:crypto';
import { z } from 'zod';

export type JsonObject = Record<string, unknown>;

export const GOVERNANCE = 'urn:agentic-platform:governance:v1';
export const SUBMIT = 'urn:a2ui:submit';
export const PLATFORM_TOKEN_HEADER = 'x-platform-token';
export const DELEGATION_TOKEN_HEADER = 'x-delegation-token';
export const FORWARDED_HEADERS = [
  DELEGATION_TOKEN_HEADER,
  'x-effective-tool-grants',
  'x-delegation-chain',
  'traceparent',
  'tracestate',
];

export function newId(): string {
  return randomUUID().replaceAll('-', '');
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export const jsonObject = z.custom<JsonObject>(isObject, 'expected an object');

/** Parses JSON, or returns undefined if the text is invalid. */
export function tryParseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function asText(value: unknown): string {
  return typeof value === 'string' ? value : JSON.stringify(value ?? null);
}

export function describeErrors(error: z.ZodError): string {
  const faults = error.issues.slice(0, 5);
  return faults.map(({ path, message }) => [...path.map(String), message].join(': ')).join('; ');
}

/** Builds the AG-UI content part for a file. */
export function filePart(way: 'data' | 'url', value: string, mediaType?: string): JsonObject {
  const mimeType = mediaType || (way === 'data' && 'application/octet-stream');
  return {
    type: /^(image|audio|video)\//.exec(mediaType ?? '')?.[1] ?? 'document',
    source: { type: way, value, ...(mimeType && { mimeType }) },
  };
}
