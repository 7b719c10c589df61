import { useState } from "react";

export interface Draft {
  text: string;
  /**
   * The `Idempotency-Key`, so that resending after a lost response or a reload starts no second
   * run.
   */
  key: string;
}

export function draftOf(text: string): Draft {
  // `randomUUID` is missing when the Portal is served without TLS.
  return { text, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
}

/** Keeps the unsent message for as long as the tab is open. */
export function useDraft(place: unknown[]) {
  const name = `draft ${JSON.stringify(place)}`;
  const stored = () => JSON.parse(sessionStorage.getItem(name) ?? "null") as Draft | null;
  const [draft, setDraft] = useState(() => stored() ?? draftOf(""));
  function type(text: string) {
    const typed = draftOf(text);
    setDraft(typed);
    sessionStorage.setItem(name, JSON.stringify(typed));
  }
  function forget(sent: Draft) {
    if (stored()?.key === sent.key) type("");
  }
  return { draft, type, forget };
}
