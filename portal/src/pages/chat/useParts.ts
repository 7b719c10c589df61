import { useEffect, useRef, useState, useSyncExternalStore } from "react";
import type { Schemas } from "../../api/client";
import { follow } from "../../api/events";
import { queries } from "../../api/queries";
import { BRIEFING } from "../inbox/answering";
import { withEvent, type Part, type RunEvent } from "./parts";

function onVisibility(changed: () => void) {
  document.addEventListener("visibilitychange", changed);
  return () => document.removeEventListener("visibilitychange", changed);
}

/** Reads a run from its events, whether it is live or ended, so a reload shows the same content. */
export function useParts({ id, status, finishedAt }: Schemas["RunView"]) {
  const [parts, setParts] = useState<Part[]>([]);
  const [isWhole, setWhole] = useState(false);
  const [error, setError] = useState<unknown>();
  const seen = useRef(0);
  const hadEnded = useRef(finishedAt !== null);
  // A browser has six connections per host across all tabs, and each stream holds one.
  const isVisible = useSyncExternalStore(onVisibility, () => !document.hidden);
  const isWanted = isVisible && status !== "queued" && !isWhole;
  useEffect(() => {
    if (!isWanted) return;
    const reading = new AbortController();
    let count = 0;
    function onEvent(event: RunEvent) {
      if (++count <= seen.current) return false;
      seen.current = count;
      setParts((before) => withEvent(before, event));
      const isLast = event.type === "RUN_FINISHED" || event.type === "RUN_ERROR";
      if (isLast) setWhole(true);
      if (!hadEnded.current && (isLast || event.type === "ACTIVITY_SNAPSHOT")) {
        void queries.invalidateQueries({ queryKey: ["list", "/api/runs"] });
        void queries.invalidateQueries({ queryKey: ["get", BRIEFING] });
      }
      return isLast;
    }
    follow(`/api/runs/${id}/events`, { onEvent, signal: reading.signal }).catch(setError);
    return () => reading.abort();
  }, [id, isWanted]);
  return { parts, isWhole, error };
}
