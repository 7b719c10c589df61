/** The runner on the real platform. tests/sdk/test_typescript_runner.py imports its agents. */

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';

import {
  agntz,
  type LocalTool,
  RunFailedError,
  Runner,
  type RunnerEvent,
  type StreamEvent,
  tool,
  type ToolContext,
  ToolError,
  z,
} from '../src/index.js';

const [url = '', token] = process.argv.slice(2);

function runner(execute: (input: { amount: number }, context: ToolContext) => unknown) {
  const input = z.object({ amount: z.number().refine((it) => it !== 13, 'unlucky') });
  const events: RunnerEvent[] = [];
  const tools = [tool({ name: 'pay', description: 'Pay.', input, execute })];
  const client = new Runner(url, { token, tools, onEvent: (event) => events.push(event) });
  return { client, events };
}

/** The model calls `pay` with this amount, and then repeats what it is told. */
const pay = (amount: number) => ({ agentId: 'payer', input: String(amount) });

/** A tool that never returns. `started` resolves to its context. */
function stuck() {
  let begin: (context: ToolContext) => void;
  const started = new Promise<ToolContext>((resolve) => (begin = resolve));
  const { client } = runner((_, context) => new Promise(() => begin(context)));
  return { client, started };
}

async function statusAtEnd(client: Runner, runId: string) {
  for await (const event of client.platform.streamRun(runId)) assert.ok(event.type);
  return (await client.runs.get(runId)).status;
}

test('a stream and onEvent show the call, the text and the result', async () => {
  const { client, events } = runner(({ amount }) => `paid ${amount}`);
  const streamed: StreamEvent[] = [];
  for await (const event of client.agents.stream(pay(5))) streamed.push(event);

  const kinds = ['tool-call-start', 'tool-call-end', 'text-delta'];
  const kindsOf = (all: { type: string }[]) => [...new Set(all.map(({ type }) => type))];
  assert.deepEqual(kindsOf(streamed), ['start', ...kinds, 'complete']);
  assert.deepEqual(kindsOf(events), [...kinds, 'done']);
  const call = streamed.find((event) => event.type === 'tool-call-end')?.toolCall;
  assert.deepEqual([call?.name, call?.input, call?.output], ['pay', { amount: 5 }, 'paid 5']);
  const result = streamed.find((event) => event.type === 'complete');
  assert.equal(result?.output, 'paid 5');
  assert.deepEqual((await client.runs.get(result.runId)).result, { output: 'paid 5' });
  assert.equal((await client.sessions.get(result.sessionId)).messages.at(-1)?.content, 'paid 5');
  assert.deepEqual(await client.sessions.list('nobody'), []);
  assert.equal((await client.sessions.list('payer'))[0]?.sessionId, result.sessionId);
});

test('a call that needs approval runs only after it, and a forbidden one never', async () => {
  const log: unknown[] = [];
  const { client } = runner(({ amount }) => log.push(amount));
  for (const [amount, verdict] of [
    [500, true],
    [600, false],
    [700, 'yes'],
    [5000, true],
  ] as const) {
    await client.agents.run({
      ...pay(amount),
      async onSurface({ id, kind }) {
        log.push(kind);
        if (verdict === 'yes') await client.platform.reject(id);
        return verdict;
      },
    });
  }
  assert.deepEqual(log, ['tool_approval', 500, 'tool_approval', 'tool_approval']);
});

test('the model is told of a failure, and of no secret', async (t) => {
  t.mock.method(console, 'error', () => undefined);
  const fail = (error: Error) => () => Promise.reject(error);
  for (const [amount, execute, told] of [
    [1, fail(new RangeError('hunter2')), /raised RangeError/],
    [1, fail(new ToolError('No funds.')), /No funds\./],
    [1, () => NaN, /not JSON/],
    [1, () => 'x'.repeat(50_000), /40,?000/],
    [13, () => 'paid', /amount: unlucky/],
  ] as const) {
    const { output } = await runner(execute).client.agents.run(pay(amount));
    assert.match(String(output), told);
    assert.doesNotMatch(String(output), /hunter2/);
  }
});

test('a client tool serves one run, and a missing one starts none', async () => {
  const client = new Runner(url, { token });
  const run = { agentId: 'editor', input: 'Explain' };
  await assert.rejects(client.agents.run(run), { code: 'missing_handler' });
  assert.deepEqual((await client.runs.list({ agentId: 'editor' })).rows, []);

  const result = await client.agents.run({ ...run, clientTools: { selection: () => 'line 3' } });
  assert.equal(result.output, 'line 3');
  assert.deepEqual(
    result.replies.map(({ text }) => text),
    ['One moment.'],
  );
});

test('a pipeline takes fields and gives a structured output', async () => {
  const { client } = runner(({ amount }) => ({ paid: amount }));
  const { output } = await client.agents.run({ agentId: 'pipeline', input: { amount: 7 } });
  assert.deepEqual(output, { paid: 7 });

  const first = await client.runs.list({ limit: 1 });
  assert.equal(first.rows[0]?.agentId, 'pipeline');
  const next = await client.runs.list({ limit: 1, cursor: first.cursor });
  assert.equal(next.rows[0]?.agentId, 'editor');
});

test('a stream that fails ends with an error event, and throws', async () => {
  const { client } = runner(() => Promise.reject(new ToolError('No funds.')));
  const kinds: string[] = [];
  await assert.rejects(
    async () => {
      const input = { amount: 7 };
      for await (const { type } of client.agents.stream({ agentId: 'pipeline', input })) {
        kinds.push(type);
      }
    },
    (error) => error instanceof RunFailedError && error.run.status === 'failed',
  );
  assert.equal(kinds.at(-1), 'error');
});

test('leaving early cancels the run and aborts its tool', async () => {
  for (const way of ['break', 'signal', 'close']) {
    const { client, started } = stuck();
    if (way === 'break') {
      const stream = client.agents.stream(pay(1));
      await stream.next();
      await started;
      await stream.return();
    } else {
      const stop = new AbortController();
      const expected = way === 'signal' ? { name: 'AbortError' } : { code: 'closed' };
      const ended = assert.rejects(client.agents.run({ ...pay(1), signal: stop.signal }), expected);
      await started;
      if (way === 'signal') stop.abort();
      else await client.close();
      await ended;
    }
    const { runId, signal } = await started;
    if (!signal.aborted) await once(signal, 'abort');
    assert.equal(await statusAtEnd(client, runId), 'cancelled');
  }
});

test('attaching does not repeat a call that was open', async () => {
  const earlier = stuck();
  const running = earlier.client.agents.run(pay(1));
  const { runId } = await earlier.started;
  const { output } = await runner(() => 'paid twice').client.runs.attach(runId);
  assert.match(String(output), /may or may not have run/);
  await running;
});

test('what is not honoured is refused by name', async () => {
  const { client } = runner(() => null);
  for (const name of ['store', 'tokenCache', 'modelProvider', 'memrez', 'datadir']) {
    await assert.rejects(agntz({ [name]: {} }), new RegExp(`no option \`${name}\``));
  }
  for (const name of ['retention', 'content', 'context']) {
    await assert.rejects(client.agents.run({ ...pay(1), [name]: [] }), new RegExp(`\`${name}\``));
  }
  assert.throws(() => Reflect.get(client, 'memory'), /client\.memory is not offered/);
  const good: LocalTool = { name: 'a', description: '', input: z.object({}), execute: () => 1 };
  assert.throws(() => new Runner(url, { tools: [good, good] }), /Two tools are named a/);
  assert.throws(() => tool({ ...good, input: z.string() }), /must be a z\.object/);
  assert.throws(() => tool({ ...good, input: z.object({ at: z.date() }) }), /cannot describe/);
});
