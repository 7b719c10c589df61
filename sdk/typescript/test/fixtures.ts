/** Tests this SDK against sdk/fixtures. */

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';

import { type AgentTurnResponse, createServer } from '@agentic-platform/sdk';

import { isObject, tryParseJson } from '../src/wire.js';
import { scripted } from './support.js';

interface Case {
  name: string;
  path: string;
  headers?: Record<string, string>;
  body?: object;
  declares?: object;
  returns?: AgentTurnResponse[];
  sees: unknown;
  answer: unknown;
}

function comparable(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(comparable);
  if (isObject(value)) {
    const kept = Object.entries(value).filter(
      ([key, each]) => each != null && key !== 'timestamp' && key !== 'continuation',
    );
    return Object.fromEntries(kept.map(([key, each]) => [key, comparable(each)]));
  }
  if (typeof value !== 'string') return value;
  const inner = tryParseJson(value);
  return isObject(inner) ? comparable(inner) : value.replace(/[0-9a-f]{32}/g, 'ID');
}

const file = readFileSync(new URL('../../fixtures/wire.json', import.meta.url), 'utf8');

for (const { name, path, headers, body, declares, returns, ...wanted } of tryParseJson(
  file,
) as Case[]) {
  test(`the wire is as written: ${name}`, async () => {
    const sees: unknown[] = [];
    const agent = scripted(
      ({ messages, turnNumber, toolResults, context, tools, skills, sessionId }) => {
        const said = messages.map(({ role, content }) => [role, content]);
        sees.push({ messages: said, turnNumber, toolResults, context, tools, skills, sessionId });
        return returns?.shift() ?? assert.fail('one turn too many');
      },
    );
    const app = createServer(Object.assign(agent, declares));

    const sent = { method: body ? 'POST' : 'GET', headers, body: JSON.stringify(body) };
    const text = await (await app.request(`http://agent${path}`, sent)).text();

    const events = text.match(/(?<=^data: ).*/gm)?.map(tryParseJson);
    assert.deepEqual(comparable({ sees, answer: events ?? tryParseJson(text) }), wanted);
  });
}
