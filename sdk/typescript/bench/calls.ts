/** Times governed calls for `make bench`. Each line of input has one list of texts for each caller. */

import assert from 'node:assert/strict';
import { createInterface } from 'node:readline';

import { callContext, governed } from '@agentic-platform/sdk';

const echo = governed(({ text }: { text: string }) => text, {
  name: 'local_echo',
  inputSchema: { type: 'object' },
});

async function timeEach(texts: string[], caller: number): Promise<number[]> {
  const taken = [];
  for (const text of texts) {
    const started = performance.now();
    const answer = await callContext({ sessionId: `node-${caller}` }, () => echo({ text }));
    taken.push(performance.now() - started);
    assert.equal(answer, text);
  }
  return taken;
}

for await (const line of createInterface(process.stdin)) {
  const taken = await Promise.all((JSON.parse(line) as string[][]).map(timeEach));
  console.log(JSON.stringify(taken.flat()));
}
