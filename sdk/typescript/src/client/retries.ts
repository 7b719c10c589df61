/** Repeats a request that is safe to repeat until the server answers it. */

import { setTimeout as sleep } from 'node:timers/promises';

import { ApiError, PlatformError } from '../errors.js';
import { isObject } from '../wire.js';

export const FIRST_PAUSE_MILLISECONDS = 100;
export const LONGEST_PAUSE_MILLISECONDS = 2000;
const NEVER_CONNECTED = ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN', 'UND_ERR_CONNECT_TIMEOUT'];

export interface RetryOptions {
  patienceSeconds: number;
  /** Makes the error to throw when patience has run out. */
  giveUp: (last: PlatformError) => Error;
  /** Whether an earlier request got through, so that a refused connection suggests a restart. */
  wasReached?: boolean;
  signal?: AbortSignal;
  /** If false, the pauses do not keep the process alive. */
  ref?: boolean;
}

export async function untilAnswered<T>(
  send: () => Promise<T>,
  { patienceSeconds, giveUp, wasReached = false, signal, ref }: RetryOptions,
): Promise<T> {
  let deadline: number | undefined;
  for (let pause = FIRST_PAUSE_MILLISECONDS; ; pause *= 2) {
    try {
      return await send();
    } catch (error) {
      if (!(error instanceof PlatformError)) throw error;
      const isFirst = deadline === undefined && !wasReached;
      const status = error instanceof ApiError ? error.status : 503;
      // A 429 on a retry does not show whether the earlier request took effect.
      if (status < 500 && (isFirst || status !== 429)) throw error;
      if (isFirst && neverConnected(error)) throw error;
      deadline ??= performance.now() + patienceSeconds * 1000;
      if (performance.now() >= deadline) throw giveUp(error);
    }
    await sleep(Math.min(pause, LONGEST_PAUSE_MILLISECONDS), undefined, { signal, ref });
  }
}

function neverConnected({ cause }: PlatformError): boolean {
  return isObject(cause) && NEVER_CONNECTED.includes(String(cause.code));
}
