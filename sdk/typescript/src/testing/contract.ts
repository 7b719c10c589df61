/** Checks over HTTP that the orchestrator can drive a running agent, whatever its language. */

import { z } from 'zod';

import { asUnreachable, isEventStream, serverEvents } from '../client/http.js';
import { PlatformError } from '../errors.js';
import {
  describeErrors,
  isObject,
  type JsonObject,
  jsonObject,
  newId,
  tryParseJson,
} from '../wire.js';
import { checkOrder } from './event-order.js';
import {
  ContractViolation,
  ensure,
  type Event,
  eventOf,
  failureMessage,
  runInputFor,
  Segment,
  userMessage,
} from './segments.js';

export interface ContractOptions {
  /** The message to send to the agent. No tool runs. */
  message?: string;
  headers?: Record<string, string>;
  /** The time limit for each check. */
  timeoutSeconds?: number;
}

export interface ContractResult {
  name: string;
  passed: boolean;
  durationMs: number;
  error?: string;
}

/** Sends a GET, or a POST if there is a body. */
type Send = (path: string, body?: string) => Promise<Response>;
type Check = (send: Send, message: string) => Promise<unknown>;

const CHECKS: Record<string, Check> = {
  'Health endpoint': (send) => get(send, '/health'),
  'Agent card': card,
  'AG-UI message processing': oneMessage,
  'Multi-turn conversation': twoTurns,
  'Error handling': badInput,
};

export class ContractTestSuite {
  readonly #url: string;

  constructor(
    url: string,
    private readonly options: ContractOptions = {},
  ) {
    if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) {
      throw new TypeError("Give the agent's full address, such as http://localhost:8000.");
    }
    this.#url = url.replace(/\/$/, '');
  }

  async runAll(): Promise<ContractResult[]> {
    const results: ContractResult[] = [];
    for (const [name, check] of Object.entries(CHECKS)) {
      const started = performance.now();
      const error = await this.#faultIn(check);
      results.push({
        name,
        passed: !error,
        durationMs: Math.round(performance.now() - started),
        error,
      });
    }
    return results;
  }

  async #faultIn(check: Check): Promise<string | undefined> {
    const { message = 'Hello', timeoutSeconds = 60 } = this.options;
    const signal = AbortSignal.timeout(Math.ceil(timeoutSeconds * 1000));
    const headers = { 'content-type': 'application/json', ...this.options.headers };
    const send: Send = (path, body) =>
      fetch(this.#url + path, {
        method: body ? 'POST' : 'GET',
        body,
        headers,
        signal,
        redirect: 'manual',
      });
    try {
      await check(send, message);
      return undefined;
    } catch (thrown) {
      if (signal.aborted) return `The agent did not finish within ${timeoutSeconds} s.`;
      const error = asUnreachable(this.#url, thrown);
      if (error instanceof ContractViolation || error instanceof PlatformError)
        return error.message;
      throw error;
    }
  }
}

const agentCard = z
  .looseObject({
    name: z.string(),
    description: z.string(),
    version: z.string(),
    capabilities: jsonObject,
    skills: z.array(z.unknown()),
  })
  .refine((it) => it.url || it.supportedInterfaces, 'expected `url` or `supportedInterfaces`');

async function card(send: Send): Promise<void> {
  const { error } = agentCard.safeParse(tryParseJson(await get(send, '/.well-known/agent.json')));
  if (error) throw new ContractViolation(`The card is malformed. ${describeErrors(error)}.`);
}

async function oneMessage(send: Send, message: string): Promise<void> {
  const it = await segment(send, runInputFor(newId(), [userMessage(message)]));
  const hasActed = it.reply || it.calls.size || it.interrupts.length || it.envelopes.length;
  ensure(hasActed, 'The agent finished with no text, tool call or question.');
}

/** Fails the agent's tool calls, because an invented result would not have the right shape. */
async function twoTurns(send: Send, message: string): Promise<void> {
  const [thread, asked] = [newId(), userMessage(message)];
  const { messages, calls, interrupts, state } = await segment(send, runInputFor(thread, [asked]));
  const added = [...calls.keys()].map((id) =>
    failureMessage(id, 'tool_unavailable', 'No tool runs in a contract test.'),
  );
  if (!calls.size && !interrupts.length) added.push(userMessage(message));
  const resume = interrupts.map(({ id }) => ({ interruptId: id, status: 'cancelled' }));
  const history = [asked, ...messages.values(), ...added];
  const second = await segment(
    send,
    runInputFor(thread, history, { state, ...(resume.length && { resume }) }),
  );
  const repeats = [...second.messages.keys()].some((id) => messages.has(id));
  ensure(!repeats, 'The second turn sent a message of the first again, by its id.');
}

async function badInput(send: Send): Promise<void> {
  for (const body of ['{not JSON', '{"messages": 7}']) {
    const response = await send('/ag-ui', body);
    const [status, said] = [response.status, await response.text()];
    const isRefused =
      [400, 422].includes(status) || (status === 200 && said.includes('"RUN_ERROR"'));
    ensure(isRefused, `The body ${body} got HTTP ${status}, not 400, 422 or a RUN_ERROR.`);
  }
}

async function get(send: Send, path: string): Promise<string> {
  const response = await send(path);
  ensure(response.status === 200, `GET ${path} answered HTTP ${response.status}.`);
  return response.text();
}

async function segment(send: Send, sent: JsonObject): Promise<Segment> {
  const response = await send('/ag-ui', JSON.stringify(sent));
  ensure(response.status === 200, `POST /ag-ui answered HTTP ${response.status}.`);
  ensure(isEventStream(response), 'POST /ag-ui did not answer with text/event-stream.');
  const events: Event[] = [];
  for await (const { data } of serverEvents(response)) events.push(eventOf(tryParseJson(data)));
  checkOrder(events, sent);
  const whole = new Segment();
  for (const event of events) whole.take(event);
  if (whole.error) throw new ContractViolation(whole.error);
  if (whole.repeatedCall)
    throw new ContractViolation(`Two tool calls have the id '${whole.repeatedCall}'.`);
  for (const { function: it } of whole.calls.values()) {
    ensure(
      isObject(tryParseJson(it.arguments || '{}')),
      `The arguments of ${it.name} are no JSON object.`,
    );
  }
  return whole;
}
