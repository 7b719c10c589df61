/** Builds a server-sent events response. */

import type { JsonObject } from '../wire.js';

export type Send = (event: JsonObject) => void;
/** Produces the events. The signal is aborted when the caller disconnects. */
export type Producer = (send: Send, signal: AbortSignal) => Promise<void>;

const PING_MILLISECONDS = 15_000;

export function eventStream(produce: Producer): Response {
  const over = new AbortController();
  const body = new ReadableStream<Uint8Array>({
    start(stream) {
      let isOpen = true;
      const write = (frame: string) => {
        if (isOpen && !over.signal.aborted) stream.enqueue(Buffer.from(`${frame}\n\n`));
      };
      const pinging = setInterval(() => write(': ping'), PING_MILLISECONDS).unref();
      produce((event) => write(`data: ${JSON.stringify(event)}`), over.signal)
        .catch((error: unknown) => console.error(error))
        .finally(() => {
          clearInterval(pinging);
          isOpen = false;
          if (!over.signal.aborted) stream.close();
        });
    },
    cancel: () => over.abort(),
  });
  const headers = { 'content-type': 'text/event-stream', 'cache-control': 'no-store' };
  return new Response(body, { headers: { ...headers, 'x-accel-buffering': 'no' } });
}
