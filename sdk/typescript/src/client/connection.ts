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
      const sent = { method, body: JSON.stringify(json) };
      return await this.#jsonOf<T>(await this.#fetch(path, sent, options, deadline.signal));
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
      const response = await this.#fetch(path, {}, options, silence.signal);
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

  /** Posts a body of any size. The timeout counts from the latest block. */
  protected async upload<T>(
    path: string,
    blocks: AsyncIterable<Uint8Array>,
    options: RequestOptions,
  ): Promise<T> {
    const silence = deadlineIn(this.#timeoutSeconds);
    let unreadable: unknown;
    async function* body() {
      try {
        for await (const block of blocks) {
          silence.timer.refresh();
          yield block;
        }
      } catch (error) {
        throw (unreadable = error);
      }
    }
    try {
      // Unless a redirect is an error, fetch keeps the whole body in order to send it again.
      const sent = {
        method: 'POST',
        body: body(),
        duplex: 'half',
        redirect: 'error',
        window: null,
      };
      const response = await this.#fetch(path, sent as RequestInit, options, silence.signal);
      return await this.#jsonOf<T>(response);
    } catch (error) {
      throw unreadable ?? (options.signal?.aborted ? error : asUnreachable(this.url, error));
    } finally {
      clearTimeout(silence.timer);
    }
  }

  /** Yields a response's body. The time that its reader takes is not counted as silence. */
  protected async *download(path: string, options: RequestOptions): AsyncGenerator<Uint8Array> {
    const late = new AbortController();
    const inTime = async <T>(work: Promise<T>): Promise<T> => {
      const { timer } = deadlineIn(this.#timeoutSeconds, late);
      return work.finally(() => clearTimeout(timer));
    };
    try {
      const response = await inTime(this.#fetch(path, {}, options, late.signal));
      if (!response.ok) await inTime(this.#jsonOf(response));
      const reader = (response.body as ReadableStream<Uint8Array> | null)?.getReader();
      while (reader) {
        const { value } = await inTime(reader.read());
        if (!value) return;
        yield value;
      }
    } catch (error) {
      throw options.signal?.aborted ? error : asUnreachable(this.url, error);
    } finally {
      late.abort(); // This frees the connection if the reader has stopped early.
    }
  }

  async #jsonOf<T>(response: Response): Promise<T> {
    const text = await response.text();
    const body = tryParseJson(text);
    if (!response.ok || (text && body === undefined)) throw this.#problem(response, body);
    return body as T;
  }

  #fetch(path: string, sent: RequestInit, given: RequestOptions, late: AbortSignal) {
    if (!path.startsWith('/')) {
      throw new TypeError(`A path starts with a slash, as in /api/runs; '${path}' does not.`);
    }
    const url = new URL(this.url + path);
    for (const [name, value] of Object.entries(given.params ?? {})) {
      if (value !== undefined) url.searchParams.set(name, String(value));
    }
    return fetch(url, {
      headers: { ...this.#headers, ...given.headers },
      signal: given.signal ? AbortSignal.any([given.signal, late]) : late,
      redirect: 'manual',
      ...sent,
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

function deadlineIn(seconds: number, late = new AbortController()) {
  const abort = () => late.abort(new DOMException(`silent for ${seconds} s`, 'TimeoutError'));
  return { signal: late.signal, timer: setTimeout(abort, seconds * 1000).unref() };
}
