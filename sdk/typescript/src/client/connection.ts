/** The client's base class, which sends requests, raises errors and pages through lists. */

import type { EventSourceMessage } from 'eventsource-parser';

import { ApiError, BY_STATUS } from '../errors.js';
import { isObject, type JsonObject, tryParseJson } from '../wire.js';
import { addressOf, asUnreachable, authorization, isEventStream, serverEvents } from './http.js';

/** Query parameters. An undefined value is left out. */
export type Params = Record<string, string | number | boolean | undefined>;

export interface ClientOptions {
  token?: string;
  /**
   * How long a response may take in addition to any `wait`, and how long a stream may be silent.
   */
  timeoutSeconds?: number;
}

export interface RequestOptions {
  params?: Params;
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

const LARGEST_PAGE = 1000;

export class Connection {
  readonly url: string;
  readonly #headers: Record<string, string>;
  readonly #timeoutSeconds: number;

  constructor(url: string, { token, timeoutSeconds = 60 }: ClientOptions = {}) {
    this.url = addressOf(url);
    this.#headers = { 'content-type': 'application/json', ...authorization(token) };
    this.#timeoutSeconds = timeoutSeconds;
  }

  get<T = JsonObject>(path: string, options?: RequestOptions): Promise<T> {
    return this.request('GET', path, undefined, options);
  }

  post<T = JsonObject>(path: string, json?: unknown, options?: RequestOptions): Promise<T> {
    return this.request('POST', path, json, options);
  }

  patch<T = JsonObject>(path: string, json: unknown): Promise<T> {
    return this.request('PATCH', path, json);
  }

  async delete(path: string): Promise<void> {
    await this.request('DELETE', path);
  }

  /** Returns the response's JSON, or undefined if it has no body. */
  async request<T>(
    method: string,
    path: string,
    json?: unknown,
    options: RequestOptions = {},
  ): Promise<T> {
    const deadline = deadlineIn(this.#timeoutSeconds + Number(options.params?.wait ?? 0));
    try {
      const response = await this.#fetch(method, path, json, options, deadline.signal);
      const text = await response.text();
      const body = tryParseJson(text);
      if (!response.ok || (text && body === undefined)) throw this.#problem(response, body);
      return body as T;
    } catch (error) {
      throw options.signal?.aborted ? error : asUnreachable(this.url, error);
    } finally {
      clearTimeout(deadline.timer);
    }
  }

  /** Yields up to `limit` items of a list, fetching pages as they are needed. */
  async *paginate<T = JsonObject>(
    path: string,
    { limit = Infinity, ...filters }: Params & { limit?: number } = {},
  ): AsyncGenerator<T> {
    let cursor: string | undefined;
    for (let left = limit; left > 0;) {
      const params: Params = { ...filters, limit: Math.min(left, LARGEST_PAGE), cursor };
      const page = await this.get<{ items: T[]; nextCursor: string | null }>(path, { params });
      yield* page.items;
      if (!page.nextCursor) return;
      [cursor, left] = [page.nextCursor, left - page.items.length];
    }
  }

  protected async list<T>(path: string, params?: Params & { limit?: number }): Promise<T[]> {
    const items: T[] = [];
    for await (const item of this.paginate<T>(path, params)) items.push(item);
    return items;
  }

  /** Yields null once the connection is open, and then that connection's events. */
  protected async *events(
    path: string,
    options: RequestOptions,
  ): AsyncGenerator<EventSourceMessage | null> {
    const silence = deadlineIn(this.#timeoutSeconds);
    try {
      const response = await this.#fetch('GET', path, undefined, options, silence.signal);
      if (!isEventStream(response))
        throw this.#problem(response, tryParseJson(await response.text()));
      yield null;
      yield* serverEvents(response, () => silence.timer.refresh());
    } catch (error) {
      throw options.signal?.aborted ? error : asUnreachable(this.url, error);
    } finally {
      clearTimeout(silence.timer);
    }
  }

  #fetch(method: string, path: string, json: unknown, given: RequestOptions, late: AbortSignal) {
    if (!path.startsWith('/')) {
      throw new TypeError(`A path starts with a slash, as in /api/runs; '${path}' does not.`);
    }
    const url = new URL(this.url + path);
    for (const [name, value] of Object.entries(given.params ?? {})) {
      if (value !== undefined) url.searchParams.set(name, String(value));
    }
    return fetch(url, {
      method,
      body: JSON.stringify(json),
      headers: { ...this.#headers, ...given.headers },
      signal: given.signal ? AbortSignal.any([given.signal, late]) : late,
      redirect: 'manual',
    });
  }

  #problem({ status }: Response, body: unknown): ApiError {
    if (isObject(body) && typeof body.code === 'string' && typeof body.detail === 'string') {
      const place = (body.place ?? []) as (string | number)[];
      return new (BY_STATUS[status] ?? ApiError)(body.detail, body.code, status, place);
    }
    const detail =
      `${this.url} answered HTTP ${status}, and not as an orchestrator does. ` +
      'Check the address, and any proxy in between.';
    return new ApiError(detail, 'unexpected_answer', status);
  }
}

function deadlineIn(seconds: number) {
  const late = new AbortController();
  const abort = () => late.abort(new DOMException(`silent for ${seconds} s`, 'TimeoutError'));
  return { signal: late.signal, timer: setTimeout(abort, seconds * 1000).unref() };
}
