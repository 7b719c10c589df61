/** Tests what `governed` decides without a platform. */

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { declarationOf, governed, registerFunctions } from '@agentic-platform/sdk';
import { z } from 'zod';

import { canonical, restored, toJson } from '../src/calls/values.js';

const inputSchema = { type: 'object' };

test('a declaration holds the schema and only the settings that were given', () => {
  const look = governed(
    function look({ id }) {
      return id.length;
    },
    { inputSchema: z.object({ id: z.string() }), readOnly: true, waitSeconds: 1 },
  );
  const typed: (args: { id: string }) => Promise<number> = look;
  governed(({ id }: { id: number }) => id, {
    name: 'n',
    // @ts-expect-error The schema and the function disagree.
    inputSchema: z.object({ id: z.string() }),
  });

  assert.equal(typed.name, 'look');
  assert.deepEqual(declarationOf(look), {
    name: 'look',
    category: 'read-only',
    inputSchema: {
      $schema: 'https://json-schema.org/draft/2020-12/schema',
      type: 'object',
      properties: { id: { type: 'string' } },
      required: ['id'],
      additionalProperties: false,
    },
  });
});

test('what cannot be governed is refused by name', async () => {
  const name = 'pay';
  const old = { '~standard': { vendor: 'old' } };
  const misspelt = { name, inputSchema, readonly: true };
  const lines = function* () {
    yield 1;
  };

  assert.throws(() => governed(() => 1, { inputSchema }), /needs a name/);
  assert.throws(() => governed(() => 1, { name, inputSchema: old }), /old schema of pay/);
  assert.throws(() => governed(() => 1, { name, inputSchema: { type: 'string' } }), /one object/);
  assert.throws(() => governed(() => 1, misspelt), /no option `readonly`/);
  assert.throws(() => governed(lines, { inputSchema }), /lines is a generator/);
  await assert.rejects(governed(() => 1, { name, inputSchema })([1]), /in one object/);
  await assert.rejects(registerFunctions([lines], { agent: 'a' }), /lines is not governed/);
});

test('no content is lost on the way to JSON', () => {
  const value = { set: new Set([1]), map: new Map([['a', 2n]]), big: 2n ** 64n, at: new Date(0) };

  assert.deepEqual(toJson(value), {
    set: [1],
    map: [['a', 2]],
    big: '18446744073709551616',
    at: '1970-01-01T00:00:00.000Z',
  });
  for (const lost of [NaN, () => 1, Promise.resolve(), new ReadableStream(), new Blob([])]) {
    assert.throws(() => toJson({ lost }), /`lost` is/);
  }
  assert.equal(canonical({ b: [{ d: 1, c: 2 }], a: 0 }), canonical({ a: 0, b: [{ c: 2, d: 1 }] }));
});

test('approved arguments take the types that the caller used', () => {
  const given = { at: new Date(0), until: new Date(0), tags: new Set(['a']), dropped: 1 };
  const approved = { at: given.at.toJSON(), until: '2030-01-01T00:00:00Z', tags: ['a'], added: 2 };

  assert.deepEqual(restored(given, approved), {
    at: new Date(0),
    until: new Date('2030-01-01T00:00:00Z'),
    tags: new Set(['a']),
    added: 2,
  });
  assert.throws(() => restored(given, { tags: ['b'] }), /`tags` was changed/);
});
