/** A form control for each kind of value. An empty control gives `undefined`. */
import { useState } from "react";
import { useAll, type Stored } from "./data";
import type { Schema } from "./openapi";
import type { FieldNotes } from "./labels";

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
const ANY: Notation = { rows: 3, write: (value) => JSON.stringify(value, null, 2), read: JSON.parse };

const isList = (schema: Schema) => schema.items?.type === "string";

export function Input({ schema, notes, value, onChange, ...control }: Props) {
  const shared = { ...control, value: String(value ?? "") };
  const setText = (event: { target: { value: string } }) => onChange(event.target.value || undefined);
  if (notes.oneOf) return <Reference {...shared} path={notes.oneOf} onChange={setText} />;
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
    return (
      <input
        {...shared}
        type="number"
        step={schema.type === "integer" ? 1 : "any"}
        placeholder={String(schema.default ?? "")}
        onChange={({ target }) => onChange(target.value ? target.valueAsNumber : undefined)}
      />
    );
  }
  if (schema.type === "string") {
    if (notes.secret) return <input {...shared} type="password" autoComplete="new-password" onChange={setText} />;
    const length = schema.maxLength ?? 0;
    if (length < 10_000) return <input {...shared} autoComplete="off" onChange={setText} />;
    return <textarea {...shared} rows={length > 50_000 ? 10 : 2} onChange={setText} />;
  }
  const isPairs = Object.values(schema.patternProperties ?? {})[0]?.type === "string";
  const list = (schema.items?.maxLength ?? 0) > 1000 ? LINES : LIST;
  const notation = isList(schema) ? list : isPairs ? PAIRS : ANY;
  return <TextInput {...control} notation={notation} value={value} onChange={onChange} />;
}

export function TextInput({ notation, value, onChange, ...control }: Omit<Props, "schema" | "notes"> & { notation: Notation }) {
  const [text, setText] = useState(value == null ? "" : notation.write(value as never));
  function take({ target }: { target: HTMLInputElement | HTMLTextAreaElement }) {
    setText(target.value);
    try {
      onChange(target.value.trim() ? notation.read(target.value) : undefined);
      target.setCustomValidity("");
    } catch (error) {
      target.setCustomValidity((error as Error).message);
    }
  }
  const shared = { ...control, value: text, onChange: take, spellCheck: false };
  if (!notation.rows) return <input {...shared} placeholder="Separated by commas" />;
  const rows = Math.min(12, Math.max(notation.rows, text.split("\n").length));
  return <textarea {...shared} className="mono" rows={rows} placeholder={notation === ANY ? "JSON" : ""} />;
}

function Reference({ path, ...control }: React.ComponentProps<"select"> & { path: string; value: string }) {
  const { data = [] } = useAll<Stored>(path);
  // A value may be an id or a name. One that matches nothing must still stay in the list.
  const names = new Set([control.value, "", ...data.map(({ id, name }) => (id === control.value ? id : (name ?? id)))]);
  return (
    <select {...control}>
      {[...names].sort().map((name) => (
        <option key={name} value={name}>
          {name}
        </option>
      ))}
    </select>
  );
}
