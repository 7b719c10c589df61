import { useState } from "react";
import type { Artifact } from "../../ui/Files";

export interface Draft {
  text: string;
  files?: Artifact[];
  /**
   * The `Idempotency-Key`, so that resending after a lost response or a reload starts no second
   * run.
   */
  key: string;
}

export function draftOf(text: string, files: Artifact[] = []): Draft {
  // `randomUUID` is missing when the Portal is served without TLS.
  return { text, files, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
}

/** Keeps the unsent message for as long as the tab is open. */
export function useDraft(place: unknown[]) {
  const name = `draft ${JSON.stringify(place)}`;
  const stored = () => JSON.parse(sessionStorage.getItem(name) ?? "null") as Draft | null;
  const [draft, setDraft] = useState(() => stored() ?? draftOf(""));
  // An upload ends long after it began, so each change starts from what is stored by then.
  function change(parts: (before: { text: string; files: Artifact[] }) => Partial<Draft>) {
    const before = { text: "", files: [], ...stored() };
    const { text, files } = { ...before, ...parts(before) };
    const changed = draftOf(text, files);
    setDraft(changed);
    sessionStorage.setItem(name, JSON.stringify(changed));
  }
  const type = (text: string) => change(() => ({ text }));
  const attach = (file: Artifact) => change(({ files }) => ({ files: [...files, file] }));
  const detach = (id: string) => change(({ files }) => ({ files: files.filter((file) => file.id !== id) }));
  function forget(sent: Draft) {
    if (stored()?.key === sent.key) change(() => ({ text: "", files: [] }));
  }
  return { draft, type, attach, detach, forget };
}

export function inputOf({ text, files = [] }: Draft) {
  if (!files.length) return text;
  const named = files.map(({ id, mediaType }) => ({
    type: (["image", "audio", "video"] as const).find((kind) => mediaType.startsWith(`${kind}/`)) ?? ("document" as const),
    source: { type: "url" as const, value: `artifact:${id}` },
  }));
  return text.trim() ? [{ type: "text" as const, text }, ...named] : named;
}
