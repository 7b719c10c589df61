/** The options that governed functions take from the code around them. */

import { AsyncLocalStorage } from 'node:async_hooks';

import type { CallClient } from './client.js';
import type { Call } from './open-call.js';

export interface CallOptions {
  /** The conversation, whose earlier calls the rules can see. */
  sessionId?: string;
  /** What the user asked for. */
  userMessage?: string;
  /**
   * Your id for the call, such as the model's tool call id. With the same key, session, tool and
   * arguments, a call is resumed and not made again. The default is a random one.
   */
  key?: string;
  /** How long to wait for a person before `CallPendingError`. The default is for ever. */
  waitSeconds?: number;
  /** Told when a person is needed at `call.url`. The default prints that to standard error. */
  onWaiting?: (call: Call) => unknown;
  /** Stops the wait. The call is withdrawn too, unless it has a `key` to resume it with. */
  signal?: AbortSignal;
  client?: CallClient;
}

const OPTIONS = ['sessionId', 'userMessage', 'key', 'waitSeconds', 'onWaiting', 'signal', 'client'];
const storage = new AsyncLocalStorage<CallOptions>();

/** Runs `body` with options for every governed call in it. Those left unset are inherited. */
export function callContext<T>(options: CallOptions, body: () => T): T {
  return storage.run(overlaid(currentContext(), options), body);
}

/** Calls that a running function makes share its session, but are calls of their own. */
export function inside<T>(body: () => T): T {
  return storage.run({ ...currentContext(), key: undefined }, body);
}

export function currentContext(): CallOptions {
  return storage.getStore() ?? {};
}

export function overlaid(outer: CallOptions, inner: CallOptions): CallOptions {
  refuseUnknown(inner, OPTIONS);
  if (inner.key === '') throw new TypeError('`key` must not be empty.');
  if (!((inner.waitSeconds ?? 0) >= 0)) {
    throw new TypeError('`waitSeconds` is a number from 0. Leave it out to have no limit.');
  }
  const set = Object.entries(inner).filter(([, value]) => value !== undefined);
  return { ...outer, ...Object.fromEntries(set) };
}

export function refuseUnknown(options: object, known: string[]): void {
  const unknown = Object.keys(options).find((option) => !known.includes(option));
  if (unknown) throw new TypeError(`There is no option \`${unknown}\`. Use ${known.join(', ')}.`);
}
