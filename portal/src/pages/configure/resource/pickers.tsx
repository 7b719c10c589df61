/** The controls for fields that name another object. They show names, and give what the server keeps. */
import { X } from "lucide-react";
import { useId, useState, type ComponentProps } from "react";
import { useMe } from "../../../shell/me";
import { Failure } from "../../../ui/states";
import { spelledOut } from "../../../ui/Visible";
import { useAll, type Stored } from "./data";
import type { Source } from "./labels";

const SHOWN = 100;

interface Choice {
  value: string;
  label: string;
}

function useChoices({ path, by = "id", builtIn = [] }: Source, enabled = true) {
  const { data, error } = useAll<Stored & { callableName?: string }>(path, enabled);
  const stored = data?.map((item) => {
    const [value, name] = [item[by] ?? item.id, item.name ?? item.id];
    return { value, label: spelledOut(name === value ? name : `${name} (${value})`) };
  });
  return { error, choices: stored && [...stored, ...builtIn.map((value) => ({ value, label: value }))] };
}

/** Returns the first matches in order, with an exact one first so that it can always be reached. */
function matches(choices: Choice[], search: string): Choice[] {
  const wanted = search.trim().toLowerCase();
  const isExact = ({ value }: Choice) => Number(value.toLowerCase() === wanted);
  const found = choices.filter(({ label }) => label.toLowerCase().includes(wanted));
  return found.sort((a, b) => isExact(b) - isExact(a) || a.label.localeCompare(b.label)).slice(0, SHOWN);
}

const nameOf = (choices: Choice[] | undefined, value: string) =>
  choices?.find((choice) => choice.value === value)?.label ?? spelledOut(choices ? `${value} (does not exist)` : value);

interface PickerProps extends Omit<ComponentProps<"select">, "value" | "onChange"> {
  source: Source;
  value: string;
  onChange: (value: string) => void;
  without?: string[];
  prompt?: string;
}

/** Chooses one object. A long list gets a search box that narrows it. */
export function Picker({ source, value, onChange, without = [], prompt, ...control }: PickerProps) {
  const { choices, error } = useChoices(source);
  const [search, setSearch] = useState("");
  const offered = choices?.filter((choice) => !without.includes(choice.value)) ?? [];
  const shown = matches(offered, search);
  const isLong = offered.length > SHOWN || Boolean(search);
  return (
    <>
      {isLong && (
        <input
          type="search"
          aria-label="Narrow the list"
          placeholder={`Find among ${offered.length.toLocaleString("en")}`}
          value={search}
          onChange={({ target }) => setSearch(target.value)}
          onKeyDown={(event) => event.key === "Enter" && event.preventDefault()}
        />
      )}
      <select {...control} value={value} onChange={({ target }) => onChange(target.value)}>
        <option value="">{prompt}</option>
        {value && !shown.some((choice) => choice.value === value) && <option value={value}>{nameOf(choices, value)}</option>}
        {shown.map((choice) => (
          <option key={choice.value} value={choice.value}>
            {choice.label}
          </option>
        ))}
        {isLong && shown.length % SHOWN === 0 && <option disabled>{shown.length ? "Search to see the others" : "Nothing matches"}</option>}
      </select>
      <Failure error={error} />
    </>
  );
}

/** Chooses several objects. */
export function MultiPicker(props: { source: Source; required: boolean; chosen: string[]; onChange: (chosen: string[]) => void }) {
  const { source, required, chosen, onChange } = props;
  const { choices } = useChoices(source);
  const add = `Add ${source.one}`;
  return (
    <>
      {chosen.length > 0 && (
        <div className="row tags">
          {chosen.map((value) => (
            <button key={value} type="button" className="button chosen" aria-label={`Remove ${nameOf(choices, value)}`} onClick={() => onChange(chosen.filter((each) => each !== value))}>
              {nameOf(choices, value)} <X aria-hidden />
            </button>
          ))}
        </div>
      )}
      <Picker source={source} aria-label={add} prompt={`${add}…`} required={required && !chosen.length} without={chosen} value="" onChange={(value) => onChange([...chosen, value])} />
    </>
  );
}

interface SuggestingProps extends ComponentProps<"input"> {
  source: Source;
  value: string;
  /** Whether it takes several names, separated by commas. */
  several?: boolean;
}

/** Takes any text and suggests what exists. It is for names that may exist only later, or elsewhere. */
export function Suggesting({ source, several, ...control }: SuggestingProps) {
  const list = useId();
  const { choices } = useChoices(source, useMe().has("auditor"));
  const words = several ? control.value.split(",").map((word) => word.trim()) : [control.value.trim()];
  const earlier = words.slice(0, -1).map((word) => `${word}, `).join("");
  const spell = source.spell ?? ((value: string) => value);
  const spelled = choices?.map(({ value }) => ({ value: spell(value), label: spell(value) }));
  const known = new Set(spelled?.map(({ value }) => value));
  const unknown = spelled && source.ifUnknown ? words.filter((word) => word && !known.has(word)) : [];
  return (
    <>
      <input {...control} list={list} autoComplete="off" />
      <datalist id={list}>
        {matches(spelled ?? [], words.at(-1) ?? "").map(({ value }) => (
          <option key={value} value={earlier + value} />
        ))}
      </datalist>
      {unknown.length > 0 && (
        <small className="unknown">
          Not found: {spelledOut(unknown.join(", "))}. {source.ifUnknown}
        </small>
      )}
    </>
  );
}
