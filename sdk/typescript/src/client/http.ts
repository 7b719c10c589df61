/** HTTP helpers for every request to the orchestrator. */

import { createParser, type EventSourceMessage } from 'eventsource-parser';

import { NotFoundError, PlatformError, UnreachableError } from '../errors.js';

/** Returns the URL without its user, password, query or trailing slash. */
export function addressOf(url: string): string {
  const address = URL.canParse(url) ? new URL(url) : undefined;
  if (!address || !['http:', 'https:'].includes(address.protocol)) {
    const detail = "The orchestrator's URL must be a full address, such as http://localhost:4000.";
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

/** Quotes an id for use in a path. Slashes are refused, as servers decode %2F before routing. */
export function pathSegment(id: string): string {
  if (id.includes('/') || /^\.*$/.test(id)) {
    throw new NotFoundError(`Nothing has the id ${JSON.stringify(id)}.`, 'not_found', 404);
  }
  return encodeURIComponent(Buffer.from(id).toString());
}

/**
 * Converts fetch's TypeError, whose cause says what failed. Other errors are returned unchanged.
 */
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

/** Parses server-sent events. `onChunk` is called for every chunk, including pings. */
export async function* serverEvents(
  response: Response,
  onChunk?: () => void,
): AsyncGenerator<EventSourceMessage> {
  const events: EventSourceMessage[] = [];
  const parser = createParser({ onEvent: (event) => events.push(event) });
  for await (const text of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
    onChunk?.();
    parser.feed(text);
    yield* events.splice(0).filter(({ data }) => data);
  }
}
