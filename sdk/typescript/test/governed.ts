/** Tests `governed` on a real platform, which tests/sdk/test_typescript_governed.py provides. */

import assert from 'node:assert/strict';
import { EventEmitter, once } from 'node:events';
import { test, type TestContext } from 'node:test';
import { inspect } from 'node:util';

import {
  type Call,
  CallClient,
  callContext,
  CallFailedError,
  type CallOptions,
  CallPendingError,
  CallRefusedError,
  governed,
  type GovernedOptions,
  type InputSchema,
  type JsonObject,
  PlatformClient,
  registerFunctions,
  UnreachableError,
  UnreportedError,
} from '@agentic-platform/sdk';
import { z } from 'zod';

import { listening } from './support.js';

const { AGENTIC_PLATFORM_URL: url = '', AGENTIC_TOKEN: token, DEVELOPER_TOKEN } = process.env;
const admin = new PlatformClient(url, { token });
const ANYTHING = { type: 'object' };
const ASKS = { requireApproval: true };
let count = 0;

/** Registers a function under a new name. `ran` collects the arguments of its runs. */
async function registered(
  body: (args: JsonObject) => unknown = () => 'done',
  options: Partial<GovernedOptions<JsonObject>> = {},
) {
  const ran: JsonObject[] = [];
  const call = governed(
    (args: JsonObject) => {
      ran.push(args);
      return body(args);
    },
    { name: `function_${++count}`, inputSchema: ANYTHING, requireApproval: false, ...options },
  );
  const { agentKey } = await registerFunctions([call], { agent: 'agent' });
  if (agentKey) process.env.AGENTIC_AGENT_KEY = agentKey;
  const callWith = (given: CallOptions, args: JsonObject = {}) =>
    callContext(given, () => call(args));
  return { call, callWith, ran };
}

/** Registers a function whose arguments an approver may edit. */
async function editable(inputSchema: InputSchema<JsonObject> = ANYTHING) {
  const it = await registered(undefined, { inputSchema });
  const { name } = it.call;
  const rules = { approvers: { users: ['admin'] }, allowEdit: true, excludeRequester: false };
  await admin.post('/api/approval-policies', { name, ...rules });
  const cedar = `@approval("${name}") forbid (principal, action, resource == Tool::"${name}");`;
  await admin.post('/api/policies', { name, cedar });
  return it;
}

async function cardOf({ runId }: Call): Promise<string> {
  const [surface] = await admin.listSurfaces({ runId, status: 'pending' });
  assert.ok(surface);
  return surface.id;
}

function approving(editedArgs?: JsonObject): CallOptions {
  return { onWaiting: async (call) => admin.approve(await cardOf(call), { editedArgs }) };
}

/** A client behind a proxy. `intercept` may answer a request itself, or pass it on. */
async function proxied(
  t: TestContext,
  intercept: (path: string, pass: () => Promise<Response>) => Response | Promise<Response>,
  patienceSeconds?: number,
) {
  const proxy = await listening((request) => {
    const { pathname, search } = new URL(request.url);
    return intercept(pathname, async () => {
      const headers = [...request.headers].filter(([name]) => /^(auth|idem|content-t)/.test(name));
      const body = await request.text();
      const answer = await fetch(url + pathname + search, { method: 'POST', headers, body });
      return new Response(await answer.text(), { status: answer.status });
    });
  });
  t.after(() => proxy.server.close());
  return new CallClient({ url: proxy.url, patienceSeconds });
}

const badGateway = () => new Response('Bad gateway', { status: 502 });

test('an allowed call keeps its own values, and runs once for a key', async () => {
  const value = { at: new Date(0) };
  const { call, callWith, ran } = await registered(() => value);

  assert.equal(await callWith({ key: 'k' }, { a: 1, day: new Date(5) }), value);
  assert.deepEqual(await callWith({ key: 'k' }, { day: new Date(5), a: 1 }), {
    at: value.at.toJSON(),
  });
  assert.deepEqual(ran, [{ a: 1, day: new Date(5) }]);

  await Promise.all([call({}), call({}), callWith({ key: 'k' }, { a: 2 })]);
  assert.equal(ran.length, 4);
});

test('`this` and further parameters pass through', async () => {
  const { call } = await registered();
  const method = governed(
    function (this: unknown, _: object, context: symbol): void {
      assert.deepEqual([this, context], [holder, Symbol.for('context')]);
    },
    { name: call.name, inputSchema: ANYTHING },
  );
  const holder = { method };

  await holder.method({}, Symbol.for('context'));
});

test('it runs what was approved, whatever the program changes meanwhile', async () => {
  const { callWith, ran } = await editable();
  const args = { to: { name: 'ada' }, amount: 90 };
  const onWaiting = (call: Call) => {
    args.to.name = 'other';
    return approving().onWaiting?.(call);
  };

  await callWith({ onWaiting }, args);
  await callWith(approving({ amount: 5 }), { amount: 90 });

  assert.deepEqual(ran, [{ to: { name: 'ada' }, amount: 90 }, { amount: 5 }]);
});

test('an edit is held to refinements, and is not transformed again', async () => {
  const inputSchema = z.object({
    cents: z.number().transform((euros) => euros * 100),
    to: z.string().refine((to) => to !== 'nobody', 'no such person'),
  });
  const { callWith, ran } = await editable(inputSchema);
  const args = inputSchema.parse({ cents: 3, to: 'ada' });

  await callWith(approving({ cents: 300, to: 'bob' }), args);
  await assert.rejects(callWith(approving({ cents: 300, to: 'nobody' }), args), {
    name: 'CallRefusedError',
    message: /no such person/,
  });

  assert.deepEqual(ran, [{ cents: 300, to: 'bob' }]);
});

test('a refused call does not run', async () => {
  const inputSchema = z.object({ amount: z.int() });
  const { call, callWith, ran } = await registered(undefined, { ...ASKS, inputSchema });
  const cedar = `forbid (principal, action, resource == Tool::"${call.name}")
    when { context has args && context.args.amount > 100 };`;
  await admin.post('/api/policies', { name: 'limit', cedar });
  const onWaiting = async (waiting: Call) => admin.reject(await cardOf(waiting));
  const unknown = governed(() => ran.push({}), { name: 'unknown', inputSchema: ANYTHING });
  const name = CallRefusedError.name;

  await assert.rejects(call({ amount: 101 }), { name, code: 'denied', tool: call.name });
  await assert.rejects(call({ amount: 'all' }), { name, code: 'invalid_arguments' });
  await assert.rejects(callWith({ onWaiting }, { amount: 1 }), { name, code: 'rejected' });
  await assert.rejects(unknown({}), { name, code: 'unknown_tool', message: /registerFunctions/ });
  assert.deepEqual(ran, []);
});

test('a pending call is resumed with what its error holds', async () => {
  const { callWith, ran } = await registered(undefined, ASKS);
  const seen: Call[] = [];
  const impatient = { sessionId: 'pending', waitSeconds: 0, onWaiting: seen.push.bind(seen) };

  const error = await callWith(impatient).catch((thrown: unknown) => thrown);
  assert.ok(error instanceof CallPendingError && seen[0] && error.url);
  assert.deepEqual([error.url, ran], [seen[0].url, []]);
  await admin.approve(await cardOf(seen[0]));

  assert.equal(await callWith({ key: error.key, sessionId: error.sessionId }), 'done');
  assert.equal(ran.length, 1);
});

test("a function's error is thrown as it is, and only its class is stored", async () => {
  const error = new RangeError('out of stock');
  const { callWith, ran } = await registered(() => Promise.reject(error));

  await assert.rejects(callWith({ key: 'k' }), (thrown) => thrown === error);
  await assert.rejects(callWith({ key: 'k' }), {
    name: CallFailedError.name,
    code: 'tool_error',
    message: /^(?!.*out of stock).*RangeError/,
  });
  assert.equal(ran.length, 1);
});

test('concurrent contexts keep their own session and message', async (t) => {
  const { call } = await registered();
  const send = t.mock.method(globalThis, 'fetch');
  const talk = (id: string) =>
    callContext({ sessionId: id, userMessage: `from ${id}` }, async () => {
      await Promise.resolve();
      return callContext({ key: 'k', sessionId: undefined }, () => call({ id }));
    });

  await Promise.all([talk('one'), talk('two')]);

  assert.deepEqual(
    send.mock.calls.slice(0, 2).map((it) => JSON.parse(it.arguments[1]?.body as string) as unknown),
    ['one', 'two'].map((id) => ({
      tool: call.name,
      arguments: { id },
      sessionId: id,
      userMessage: `from ${id}`,
      runsIn: 'caller',
    })),
  );
});

test('without the platform nothing runs', async (t) => {
  const { callWith, ran } = await registered();
  const down = await proxied(t, badGateway, 0);
  const stranger = await proxied(t, () => Response.json({ status: 'run' }));
  const revoked = new CallClient({ agentKey: 'wrong' });

  await assert.rejects(callWith({ client: down, key: 'k' }), {
    name: UnreachableError.name,
    idempotencyKey: 'k',
  });
  await assert.rejects(callWith({ client: stranger }), { code: 'unexpected_answer' });
  await assert.rejects(callWith({ client: revoked }), { status: 401 });
  assert.deepEqual(ran, []);
});

test('a report whose answer is lost is sent again', async (t) => {
  const { callWith, ran } = await registered();
  let reports = 0;
  const client = await proxied(t, async (path, pass) => {
    const answer = await pass();
    return path.endsWith('/result') && ++reports === 1 ? badGateway() : answer;
  });

  assert.equal(await callWith({ client }), 'done');
  assert.deepEqual([ran.length, reports], [1, 2]);
});

test('a report outlives its caller, and the function does not run again', async (t) => {
  const { callWith, ran } = await registered(() => 'unchecked', { idempotent: true });
  let isDown = true;
  const client = await proxied(
    t,
    (path, pass) => (isDown && path.endsWith('/result') ? badGateway() : pass()),
    0,
  );

  for (let repeat = 0; repeat < 2; repeat++) {
    const error = await callWith({ client, key: 'k' }).catch((thrown: unknown) => thrown);
    assert.ok(error instanceof UnreportedError);
    assert.equal(error.result, 'unchecked');
    assert.doesNotMatch(inspect(error), /unchecked/);
  }
  isDown = false;

  // This client has no report of its own, so it waits for the one in the background.
  assert.equal(await callWith({ key: 'k' }), 'unchecked');
  assert.equal(ran.length, 1);
});

test('an abort withdraws a waiting call', async (t) => {
  const { callWith, ran } = await registered(undefined, ASKS);
  const [controller, events] = [new AbortController(), new EventEmitter()];
  const client = await proxied(t, async (path, pass) => {
    if (path.endsWith('/resume')) controller.abort(new Error('Stop'));
    return pass().finally(() => events.emit(path.split('/').at(-1) ?? ''));
  });
  const cancelled = once(events, 'cancel');
  const seen: Call[] = [];
  const options = { client, signal: controller.signal, onWaiting: seen.push.bind(seen) };

  await assert.rejects(callWith(options), /Stop/);
  await cancelled;

  const [surface] = await admin.listSurfaces({ runId: seen[0]?.runId });
  assert.equal(surface?.status, 'cancelled');
  await assert.rejects(callWith({ signal: controller.signal }), /Stop/);
  assert.deepEqual(ran, []);
});

test('an aborted call that has a key can be resumed', async () => {
  const { callWith, ran } = await registered(undefined, ASKS);
  const controller = new AbortController();
  const onWaiting = () => controller.abort();

  await assert.rejects(callWith({ key: 'k', signal: controller.signal, onWaiting }), /aborted/);

  assert.equal(await callWith({ key: 'k', ...approving() }), 'done');
  assert.equal(ran.length, 1);
});

test("calls that a function makes do not take its caller's key", async () => {
  const inner = await registered();
  const outer = await registered(() => Promise.all([inner.call({}), inner.call({})]));

  await outer.callWith({ key: 'k' });

  assert.equal(inner.ran.length, 2);
});

test('an abort that crosses the permission closes the call without running it', async (t) => {
  const { callWith, ran } = await registered();
  const controller = new AbortController();
  const client = await proxied(t, (_, pass) => pass().finally(() => controller.abort()));

  await assert.rejects(callWith({ client, key: 'k', signal: controller.signal }), {
    name: 'AbortError',
  });

  await assert.rejects(callWith({ key: 'k' }), /before the function started/);
  assert.deepEqual(ran, []);
});

test('a result that cannot be checked is withheld', async () => {
  const { call } = await registered(() => new ReadableStream());

  await assert.rejects(call({}), { name: 'ResultUnavailableError', message: /do not repeat it/ });
});

test('a result that cannot be sent is kept on the error', async () => {
  for (const result of [{ ratio: NaN }, new Array<number>(300_000).fill(0)]) {
    const { call } = await registered(() => result);

    await assert.rejects(call({}), (error: { result?: unknown }) => error.result === result);
  }
});

test("a developer's functions are requested, and do not run yet", async () => {
  const draft = governed(() => assert.fail('It ran.'), { name: 'draft', inputSchema: ANYTHING });

  const { functions } = await registerFunctions([draft], { agent: 'own', token: DEVELOPER_TOKEN });

  assert.equal(functions[0]?.status, 'requested');
  await assert.rejects(draft({}), CallRefusedError);
});

test('a read whose result was blocked is known to have run, on a repeat too', async () => {
  const { call, callWith, ran } = await registered(() => 'Project Heron', { readOnly: true });
  const guardrail = {
    detector: 'patterns',
    patterns: ['Heron'],
    tools: [call.name],
    stages: ['arguments', 'results'],
  };
  await admin.post('/api/guardrails', { name: 'codenames', ...guardrail });

  await assert.rejects(callWith({ key: 'k' }), { name: 'CallFailedError', code: 'blocked' });
  await assert.rejects(callWith({ key: 'k' }), { name: 'CallFailedError', code: 'blocked' });
  await assert.rejects(call({ about: 'Heron' }), { name: 'CallRefusedError', code: 'blocked' });
  assert.equal(ran.length, 1);
});

test('what a guardrail redacts does not reach the caller', async () => {
  const { call } = await registered(() => ({ contact: 'ada@example.com', plan: 'basic' }));
  await admin.post('/api/guardrails', {
    name: 'emails',
    detector: 'personal-data',
    action: 'redact',
    stages: ['results'],
  });

  const result = (await call({})) as JsonObject;

  assert.equal(result.plan, 'basic');
  assert.doesNotMatch(inspect(result), /ada@/);
});
