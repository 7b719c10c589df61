import { useEffect, useRef, useState, type ChangeEvent } from "react";

const PAUSE_MS = 300;

/** Returns the props of an input whose value is saved once typing pauses. */
export function useTyped(saved: string, save: (value: string) => void) {
  const [draft, setDraft] = useState({ of: saved, value: saved });
  if (draft.of !== saved) setDraft({ of: saved, value: saved });
  const timer = useRef<ReturnType<typeof setTimeout>>(undefined);
  useEffect(() => () => clearTimeout(timer.current), []);
  const onChange = ({ target: { value } }: ChangeEvent<HTMLInputElement>) => {
    setDraft({ of: saved, value });
    clearTimeout(timer.current);
    timer.current = setTimeout(() => save(value), PAUSE_MS);
  };
  return { value: draft.value, onChange };
}
