import { useEffect, useId, useRef, useState, type ComponentProps } from "react";
import { isExact, readNumber, type Reading } from "./numbers";

type Control = Omit<ComponentProps<"input">, "value" | "onChange" | "type" | "min" | "ref">;

interface TextProps extends Control {
  text: string;
  onText: (text: string) => void;
  read?: (text: string) => Reading;
}

/** Takes a number as text, which keeps all of its digits. A fault stops its form from being submitted. */
export function NumberText({ text, onText, read = readNumber, ...control }: TextProps) {
  const input = useRef<HTMLInputElement>(null);
  const noteId = useId();
  const { json, fault } = text.trim() ? read(text) : { json: undefined, fault: undefined };
  const note = fault ?? (text.includes(",") && `Read as ${json}`);
  useEffect(() => input.current?.setCustomValidity(fault ?? ""), [fault]);
  return (
    <>
      <input
        inputMode="decimal"
        autoComplete="off"
        aria-invalid={Boolean(fault)}
        {...control}
        ref={input}
        aria-describedby={[control["aria-describedby"], note && noteId].filter(Boolean).join(" ") || undefined}
        value={text}
        onChange={({ target }) => onText(target.value)}
      />
      {note && (
        <small id={noteId} className={fault ? "number-note fault" : "number-note"}>
          {note}
        </small>
      )}
    </>
  );
}

interface Props extends Control {
  value: number | null | undefined;
  /** Gets `undefined` for an empty input. It is not called while the text is at fault. */
  onChange: (value: number | undefined) => void;
  integer?: boolean;
  min?: number;
}

export function NumberInput({ value, onChange, integer, min = -Infinity, ...control }: Props) {
  const [typed, setTyped] = useState<{ text: string; value: number | undefined }>();
  function read(text: string): Reading {
    const reading = readNumber(text);
    if (reading.json === undefined) return reading;
    if (!isExact(reading.json)) return { fault: "This would be rounded. Use at most 15 significant digits." };
    if (integer && !Number.isInteger(Number(reading.json))) return { fault: "Enter a whole number." };
    return Number(reading.json) < min ? { fault: `Enter ${min} or more.` } : reading;
  }
  function take(text: string) {
    const { json } = read(text);
    if (json === undefined && text.trim()) return setTyped({ text, value: value ?? undefined });
    const number = json === undefined ? undefined : Number(json);
    setTyped({ text, value: number });
    onChange(number);
  }
  // An emptied input stays empty even if its owner then falls back to a default.
  const isCurrent = typed && (typed.value === (value ?? undefined) || !typed.text);
  return <NumberText {...control} text={isCurrent ? typed.text : String(value ?? "")} onText={take} read={read} />;
}
