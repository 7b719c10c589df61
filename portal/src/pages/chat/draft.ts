import { useState } from "react";

export interface Draft {
  text: string;
  /** Its `Idempotency-Key`: sent again after a lost answer or a reload, it starts no second run. */
  key: string;
}

export function draftOf(text: string): Draft {
  // `randomUUID` is missing where the Portal is served without TLS.
  return { text, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
}

/** What is typed and not yet sent. It lasts as long as the tab. */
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
