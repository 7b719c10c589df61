import { EventSourceParserStream } from "eventsource-parser/stream";
import { Problem, send } from "./client";

interface FollowOptions<Event> {
  /** Returns true for the last event. */
  onEvent: (event: Event) => boolean | undefined;
  onConnection?: (connected: boolean) => void;
  signal: AbortSignal;
}

/** Reads server-sent events, and resumes after the last one whenever the connection drops. */
export async function follow<Event>(path: string, following: FollowOptions<Event>): Promise<void> {
  const { onEvent, onConnection, signal } = following;
  const headers: Record<string, string> = {};
  while (!signal.aborted) {
    try {
      const { body } = await send(path, { headers, signal });
      onConnection?.(true);
      const reader = body
        ?.pipeThrough(new TextDecoderStream())
        .pipeThrough(new EventSourceParserStream())
        .getReader();
      for (let next = await reader?.read(); next?.value; next = await reader?.read()) {
        if (next.value.id) headers["Last-Event-ID"] = next.value.id;
        if (next.value.data && onEvent(JSON.parse(next.value.data) as Event)) return;
      }
    } catch (error) {
      if (error instanceof Problem && !error.isTransient) throw error;
    }
    if (signal.aborted) return;
    onConnection?.(false);
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
}
