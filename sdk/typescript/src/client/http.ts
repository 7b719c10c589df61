/** What every request to the platform needs. */

import { createParser, type EventSourceMessage } from 'eventsource-parser';

import { NotFoundError, PlatformError, UnreachableError } from '../errors.js';

/** With no user, password, query or closing slash. */
export function addressOf(url: string): string {
  const address = URL.canParse(url) ? new URL(url) : undefined;
  if (!address || !['http:', 'https:'].includes(address.protocol)) {
    const detail = "The platform's URL must be a full address, such as http://localhost:4000.";
    throw new PlatformError(detail, 'bad_url');
  }
  return address.origin + address.pathname.replace(/\/$/, '');
}

export function authorization(token?: string): Record<string, string> {
  if (token && !/^[!-~]+$/.test(token)) {
    const detail = 'The token holds a space or an unusual character. Copy it again.';
    throw new PlatformError(detail, 'bad_token');
  }
  return token ? { authorization: `Bearer ${token}` } : {};
}

/** An id as one step of a path. Servers decode %2F before routing, so quoting is not enough. */
export function segment(id: string): string {
  if (id.includes('/') || /^\.*$/.test(id)) {
    throw new NotFoundError(`Nothing has the id ${JSON.stringify(id)}.`, 'not_found', 404);
  }
  return encodeURIComponent(Buffer.from(id).toString());
}

/** Fetch fails with a TypeError whose cause says why. Other errors are returned as they are. */
export function asUnreachable(url: string, error: unknown): unknown {
  const isLate = error instanceof DOMException && error.name === 'TimeoutError';
  const cause = isLate ? error : error instanceof TypeError && error.cause;
  if (!(cause instanceof Error)) return error;
  const why = cause.message || cause.name;
  const detail = `No answer from ${url} (${why}). Check the address, and that it is running.`;
  return new UnreachableError(detail, 'unreachable', { cause });
}

export function isEventStream(response: Response): boolean {
  return response.headers.get('content-type')?.includes('text/event-stream') ?? false;
}

/** `heard` is called for every chunk, pings included. */
export async function* serverEvents(
  response: Response,
  heard?: () => void,
): AsyncGenerator<EventSourceMessage> {
  const events: EventSourceMessage[] = [];
  const parser = createParser({ onEvent: (event) => events.push(event) });
  for await (const text of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
    heard?.();
    parser.feed(text);
    yield* events.splice(0).filter(({ data }) => data);
  }
}
