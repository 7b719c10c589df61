/** The pickers of a total's form. Its arguments are chosen from those of its tools. */
import { useState } from "react";
import type { Schemas } from "../../api/client";
import { Field } from "../../ui/Field";
import { NumberInput } from "../../ui/NumberInput";
import { spelledOut } from "../../ui/Visible";
import { useAll, type Body } from "./resource/data";
import { Group, Ticks } from "./resource/Fields";
import { LIST, TextInput } from "./resource/inputs";
import { counted, type ControlProps } from "./resource/labels";
import { argumentsOf } from "./toolControls";

type Tool = Schemas["Tool"];
const UNITS = { day: 86_400, hour: 3600, minute: 60, second: 1 };
const NOT_KEYS = ["array", "object"];
const NOT_AMOUNTS = [...NOT_KEYS, "boolean"];

/** Returns the arguments that every chosen tool has, or nothing if some tool does not list its own. */
function useSharedArguments(form: Body, unfitTypes: string[]): string[] | undefined {
  const { data = [] } = useAll<Tool>("/api/tools");
  const chosen = (form.tools ?? []) as string[];
  const schemas = data.filter((tool) => chosen.includes(tool.callableName)).map((tool) => tool.inputSchema);
  const lists = schemas.map(argumentsOf);
  if (lists.some((list) => !list.length)) return undefined;
  const declared = schemas[0]?.properties as Record<string, { type?: string } | null>;
  return (lists[0] ?? []).filter((name) => lists.every((list) => list.includes(name)) && !unfitTypes.includes(declared[name]?.type ?? ""));
}

export function Sum({ label, value, form, onChange }: ControlProps) {
  const shared = useSharedArguments(form, NOT_AMOUNTS);
  const chosen = String(value ?? "");
  const control = { value: chosen, onChange: (event: { target: { value: string } }) => onChange(event.target.value || undefined) };
  if (!shared) {
    return (
      <Field label={label} hint="The name of an argument. Leave it empty to count calls.">
        <input {...control} autoComplete="off" />
      </Field>
    );
  }
  return (
    <Field label={label} hint="The number of calls, or an argument that all of these tools have.">
      <select {...control}>
        {[...new Set(["", ...shared, chosen])].map((name) => (
          <option key={name} value={name}>
            {name ? `The argument ${spelledOut(name)}` : "The number of calls"}
          </option>
        ))}
      </select>
    </Field>
  );
}

export function Per({ label, hint, value, form, onChange }: ControlProps) {
  const shared = useSharedArguments(form, NOT_KEYS);
  const chosen = (value ?? []) as string[];
  if (!shared) {
    return (
      <Field label={label} hint={`Any of user, agent, session and args.NAME. ${hint}`}>
        <TextInput notation={LIST} required={false} value={value} onChange={onChange} />
      </Field>
    );
  }
  const choices = new Set(["user", "agent", "session", ...shared.map((name) => `args.${name}`), ...chosen]);
  return (
    <Group label={label} hint={hint}>
      <Ticks choices={[...choices]} chosen={chosen} onChange={onChange} />
    </Group>
  );
}

const largestUnit = (seconds: number) => Object.entries(UNITS).find(([, size]) => seconds % size === 0) ?? (["second", 1] as const);

export function windowInWords(seconds?: number | null): string {
  if (!seconds) return "No time limit";
  const [unit, size] = largestUnit(seconds);
  return counted(seconds / size, unit);
}

export function Window({ label, hint, value, onChange }: ControlProps) {
  const seconds = value as number | undefined;
  const [size, setSize] = useState(seconds ? largestUnit(seconds)[1] : UNITS.hour);
  function changeUnit(next: number) {
    setSize(next);
    if (seconds !== undefined) onChange((seconds / size) * next);
  }
  return (
    <Group label={label} hint={hint}>
      <div className="duration">
        <div className="field">
          <NumberInput
            aria-label="Length"
            integer
            min={1}
            value={seconds == null ? undefined : seconds / size}
            onChange={(length) => onChange(length === undefined ? undefined : length * size)}
          />
        </div>
        <select aria-label="Unit" value={size} onChange={({ target }) => changeUnit(Number(target.value))}>
          {Object.entries(UNITS).map(([unit, each]) => (
            <option key={unit} value={each}>
              {unit}s
            </option>
          ))}
        </select>
      </div>
    </Group>
  );
}
