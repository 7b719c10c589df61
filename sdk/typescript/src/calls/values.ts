/** Converts a function's arguments and result to JSON, and approved arguments back. */

import { isDeepStrictEqual, types } from 'node:util';

import { isObject, type JsonObject } from '../wire.js';

/** Throws a TypeError for a value whose content JSON would lose, since no rule could see it. */
export function toJson(value: unknown): unknown {
  return JSON.parse(JSON.stringify(value ?? null, withoutLoss));
}

function withoutLoss(key: string, value: unknown): unknown {
  if (value instanceof Set || value instanceof Map) return [...value];
  if (typeof value === 'bigint') {
    return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  }
  const kind = Object.prototype.toString.call(value).slice('[object '.length, -1);
  const where = key ? `\`${key}\`` : 'The value';
  if (typeof value === 'number' && !Number.isFinite(value)) {
    throw new TypeError(`${where} is ${value}, which JSON cannot hold.`);
  }
  const isStream = isObject(value) && Symbol.asyncIterator in value;
  if (isStream || !JSON_KINDS.has(kind)) {
    throw new TypeError(`${where} is of the type ${isStream ? 'stream' : kind}, not JSON.`);
  }
  return value;
}

const JSON_KINDS = new Set(['Object', 'Array', 'String', 'Number', 'Boolean', 'Null', 'Undefined']);

/** Writes equal JSON values as equal text, whatever the order of their keys. */
export function canonical(json: unknown): string {
  return JSON.stringify(json, (_, value: unknown) =>
    isObject(value)
      ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
      : value,
  );
}

/**
 * Gives `approved` in the types that the caller used, such as Date. Objects and arrays are copies,
 * so a change that the program makes to its own while the call waits has no effect.
 */
export function restored(given: unknown, approved: unknown, name = 'arguments'): unknown {
  if (Array.isArray(given) && Array.isArray(approved)) {
    return approved.map((item, index) => restored(given[index], item, name));
  }
  if (isPlain(given) && isObject(approved)) {
    const own = new Map(Object.entries(given));
    const entries = Object.entries(approved);
    return Object.fromEntries(entries.map(([key, it]) => [key, restored(own.get(key), it, key)]));
  }
  const isNative = typeof given === 'bigint' || isInstance(given);
  if (!isNative || approved === null) return approved;
  if (isDeepStrictEqual(toJson(given), approved)) return given;
  if (types.isDate(given) && typeof approved === 'string' && !isNaN(Date.parse(approved))) {
    return new Date(approved);
  }
  if (typeof given === 'bigint' && Number.isSafeInteger(approved)) return BigInt(Number(approved));
  throw new TypeError(`\`${name}\` was changed, and its type cannot be rebuilt from JSON.`);
}

function isInstance(value: unknown): boolean {
  return isObject(value) && !isPlain(value);
}

function isPlain(value: unknown): value is JsonObject {
  if (!isObject(value) || typeof value.toJSON === 'function') return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}
