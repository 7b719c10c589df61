/** A form control for each kind of value. An empty control gives `undefined`. */
import { useState } from "react";
import { NumberInput } from "../../../ui/NumberInput";
import { isExact } from "../../../ui/numbers";
import { isEmpty } from "./Facts";
import type { Schema } from "./openapi";
import type { FieldNotes, Source } from "./labels";
import { Picker, Suggesting } from "./pickers";

/** What the server shows in place of a stored secret. Sending it back keeps the secret. */
const MASK = "********";

interface Props {
  id?: string;
  "aria-describedby"?: string;
  schema: Schema;
  notes: FieldNotes;
  required: boolean;
  value: unknown;
  onChange: (value: unknown) => void;
}

interface Notation {
  write: (value: never) => string;
  /** Parses the text, or throws an error whose message is shown to the user. */
  read: (text: string) => unknown;
  rows?: number;
}

export const LIST: Notation = {
  write: (words: string[]) => words.join(", "),
  read: (text) => text.split(",").flatMap((word) => word.trim() || []),
};
/** One item per line, for long items that may contain commas. */
export const LINES: Notation = {
  rows: 2,
  write: (lines: string[]) => lines.join("\n"),
  read: (text) => text.split("\n").filter((line) => line.trim()),
};
export const PAIRS: Notation = {
  rows: 2,
  write: (pairs: object) => Object.entries(pairs).map((pair) => pair.join(": ")).join("\n"),
  read: (text) =>
    Object.fromEntries(
      text.trim().split(/\s*\n\s*/).map((line) => {
        const [, name, value] = /^([^:]+):(.*)$/.exec(line) ?? [];
        if (!name) throw new Error("Write each line as Name: value.");
        return [name.trim(), value?.trim()];
      }),
    ),
};
export const ANY: Notation = {
  rows: 3,
  write: (value) => JSON.stringify(value, null, 2),
  read(text) {
    const value: unknown = JSON.parse(text);
    const numbers = text.replace(/"(?:[^"\\]|\\.)*"/g, "").match(/-?\d[\d.e+-]*/gi);
    const rounded = numbers?.find((number) => !isExact(number));
    if (rounded) throw new Error(`${rounded} would be rounded. Use at most 15 significant digits.`);
    return value;
  },
};

/** Writes a stored secret as its name alone, so that there is no mask to type into. */
function pairsWithSecrets(stored: Record<string, string>): Notation {
  const swap = (pairs: unknown, from: string, to: string) =>
    Object.fromEntries(Object.entries(pairs as object).map(([name, value]) => [name, value === from && stored[name] === MASK ? to : value]));
  return {
    ...PAIRS,
    write: (pairs) => PAIRS.write(swap(pairs, MASK, "") as never),
    read: (text) => swap(PAIRS.read(text), "", MASK),
  };
}

const isList = (schema: Schema) => schema.items?.type === "string";

export function Input({ schema, notes, value, onChange, ...control }: Props) {
  const [initial] = useState(value);
  const shared = { ...control, value: String(value ?? "") };
  const setText = (event: { target: { value: string } }) => onChange(event.target.value || undefined);
  if (notes.oneOf) return <Picker {...shared} source={notes.oneOf} onChange={(chosen) => onChange(chosen || undefined)} />;
  if (schema.enum) {
    return (
      <select {...shared} value={String(value ?? schema.default ?? "")} onChange={setText}>
        {schema.default === undefined && <option value="" />}
        {schema.enum.map((choice) => (
          <option key={choice}>{choice}</option>
        ))}
      </select>
    );
  }
  if (schema.type === "integer" || schema.type === "number") {
    return <NumberInput {...control} integer={schema.type === "integer"} placeholder={String(schema.default ?? "")} value={value as number | undefined} onChange={onChange} />;
  }
  if (schema.type === "string") {
    if (notes.secret || initial === MASK) return <Secret {...control} isStored={initial === MASK} hidden={notes.secret} value={value} onChange={onChange} />;
    if (notes.suggests) return <Suggesting {...shared} source={notes.suggests} onChange={setText} />;
    const length = schema.maxLength ?? 0;
    if (length < 10_000) return <input {...shared} autoComplete="off" onChange={setText} />;
    return <textarea {...shared} rows={length > 50_000 ? 10 : 2} onChange={setText} />;
  }
  const isPairs = Object.values(schema.patternProperties ?? {})[0]?.type === "string";
  const list = (schema.items?.maxLength ?? 0) > 1000 ? LINES : LIST;
  const notation = isList(schema) ? list : isPairs ? pairsWithSecrets({ ...(initial as object) }) : ANY;
  return <TextInput {...control} notation={notation} suggests={notes.suggests} value={value} onChange={onChange} />;
}

type ControlProps = Omit<Props, "schema" | "notes">;

/** Starts empty even if a secret is stored, which stays until something is typed. */
function Secret({ isStored, hidden, required, value, onChange, ...control }: ControlProps & { isStored: boolean; hidden?: boolean }) {
  const isRemoved = isStored && value === undefined;
  return (
    <>
      <input
        {...control}
        type={hidden ? "password" : "text"}
        autoComplete={hidden ? "new-password" : "off"}
        required={required && !isStored}
        placeholder={value === MASK ? "Stored. Type here to replace it." : ""}
        value={value === MASK ? "" : String(value ?? "")}
        onChange={({ target }) => onChange(target.value || (isStored ? MASK : undefined))}
      />
      {isStored && !required && (
        <label className="check">
          <input type="checkbox" checked={isRemoved} onChange={() => onChange(isRemoved ? MASK : undefined)} />
          Remove what is stored
        </label>
      )}
    </>
  );
}

export function TextInput({ notation, suggests, value, onChange, ...control }: ControlProps & { notation: Notation; suggests?: Source }) {
  const [text, setText] = useState(value == null ? "" : notation.write(value as never));
  function take({ target }: { target: HTMLInputElement | HTMLTextAreaElement }) {
    setText(target.value);
    try {
      const read = target.value.trim() ? notation.read(target.value) : undefined;
      onChange(notation === LIST && isEmpty(read) ? undefined : read);
      target.setCustomValidity("");
    } catch (error) {
      target.setCustomValidity((error as Error).message);
    }
  }
  const shared = { ...control, value: text, onChange: take, spellCheck: false };
  if (suggests) return <Suggesting {...shared} several source={suggests} placeholder="Separated by commas" />;
  if (!notation.rows) return <input {...shared} placeholder="Separated by commas" />;
  const rows = Math.min(12, Math.max(notation.rows, text.split("\n").length));
  return <textarea {...shared} className="mono" rows={rows} placeholder={notation === ANY ? "JSON" : ""} />;
}
