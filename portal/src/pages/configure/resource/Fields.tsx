import { Plus } from "lucide-react";
import { useState, type ReactNode } from "react";
import { Button } from "../../../ui/Button";
import { Field } from "../../../ui/Field";
import { spelledOut } from "../../../ui/Visible";
import type { Body } from "./data";
import { isEmpty } from "./Facts";
import { Input } from "./inputs";
import type { Schema } from "./openapi";
import { notesOn, type Notes } from "./labels";
import { MultiPicker } from "./pickers";

interface Props<Value> {
  schema: Schema;
  notes?: Notes;
  value: Value | undefined;
  onChange: (value: Value | undefined) => void;
}

/** Shows a form control for each of an object's properties. */
export function Fields({ schema, notes, value = {}, onChange }: Props<Body>) {
  return (
    <div className="fields">
      {Object.entries(schema.properties ?? {}).map(([name, of]) => (
        <Property
          key={name}
          name={name}
          schema={of}
          notes={notes}
          required={schema.required?.includes(name) ?? false}
          value={value[name] ?? undefined}
          form={value}
          onChange={(next) => onChange({ ...value, [name]: next })}
        />
      ))}
    </div>
  );
}

function Property({ name, required, form, ...props }: Props<unknown> & { name: string; required: boolean; form: Body }) {
  const { schema, value, onChange } = props;
  const notes = notesOn(name, props.notes);
  const { label, hint = schema.description, Control } = notes;
  const isRequired = (notes.required ?? required) && !notes.optional?.(form);
  if (Control) return <Control label={label} hint={hint} schema={schema} value={value} form={form} onChange={onChange} />;
  const group = (children: ReactNode) => (
    <Group label={label} hint={hint}>
      {children}
    </Group>
  );
  if (schema.type === "boolean") {
    return <Check label={label} hint={hint} checked={Boolean(value ?? schema.default)} onChange={onChange} />;
  }
  const chosen = (value ?? schema.default ?? []) as string[];
  // With nothing chosen, a field is unset. Only if its default shows as chosen is that an empty list.
  const choose = (next: string[]) => onChange(next.length || required || !isEmpty(schema.default) ? next : undefined);
  const isNone = Boolean(notes.none && value && !chosen.length);
  const none = notes.none && <Check label={notes.none} disabled={chosen.length > 0} checked={isNone} onChange={(on) => onChange(on ? [] : undefined)} />;
  if (schema.items?.enum) {
    return group(
      <>
        <Ticks choices={schema.items.enum} chosen={chosen} onChange={choose} />
        {none}
      </>,
    );
  }
  if (schema.items && notes.oneOf) return group(<MultiPicker source={notes.oneOf} required={required} chosen={chosen} onChange={choose} />);
  if (schema.items?.properties) return group(<Repeated {...props} schema={schema.items} value={value as Body[]} />);
  if (schema.properties) {
    const fields = <Fields {...props} value={value as Body} />;
    if (required || schema.default) return group(fields);
    return group(
      <>
        <Check label={`Set ${label}`} checked={Boolean(value)} onChange={(on) => onChange(on ? {} : undefined)} />
        {Boolean(value) && fields}
      </>,
    );
  }
  return (
    <>
      <Field label={label} hint={hint}>
        <Input schema={schema} notes={notes} required={isRequired} value={value} onChange={onChange} />
      </Field>
      {none}
    </>
  );
}

export function Group({ label, hint, children }: { label: string; hint?: string; children: ReactNode }) {
  return (
    <fieldset>
      <legend>{label}</legend>
      {children}
      {hint && <small className="muted">{hint}</small>}
    </fieldset>
  );
}

export function Ticks({ choices, chosen, onChange }: { choices: string[]; chosen: string[]; onChange: (chosen: string[]) => void }) {
  return (
    <div className="row ticks">
      {choices.map((choice) => (
        <Check
          key={choice}
          label={spelledOut(choice)}
          checked={chosen.includes(choice)}
          onChange={(on) => onChange(on ? [...chosen, choice] : chosen.filter((each) => each !== choice))}
        />
      ))}
    </div>
  );
}

function Repeated({ value = [], onChange, ...props }: Props<Body[]>) {
  // Controls keep their typed text, so they are remounted when a removal shifts the entries.
  const [removals, setRemovals] = useState(0);
  function remove(n: number) {
    setRemovals(removals + 1);
    onChange(value.toSpliced(n, 1));
  }
  return (
    <>
      {value.map((entry, n) => (
        <div key={`${removals}.${n}`} className="repeated">
          <Fields {...props} value={entry} onChange={(next = {}) => onChange(value.with(n, next))} />
          <Button kind="danger" onClick={() => remove(n)}>
            Remove
          </Button>
        </div>
      ))}
      <Button onClick={() => onChange([...value, {}])}>
        <Plus aria-hidden /> Add
      </Button>
    </>
  );
}

export function Check(props: { label: string; hint?: string; checked: boolean; disabled?: boolean; onChange: (on: boolean) => void }) {
  return (
    <label className="check">
      <input type="checkbox" checked={props.checked} disabled={props.disabled} onChange={(event) => props.onChange(event.target.checked)} />
      <span>
        {props.label}
        {props.hint && <small className="muted">{props.hint}</small>}
      </span>
    </label>
  );
}
