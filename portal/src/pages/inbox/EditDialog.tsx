import { useState, type AriaAttributes } from "react";
import { Button } from "../../ui/Button";
import { Dialog } from "../../ui/Dialog";
import { Field } from "../../ui/Field";
import { NumberText } from "../../ui/NumberInput";
import { readNumber } from "../../ui/numbers";
import { Failure } from "../../ui/states";
import { Unsaved } from "../../ui/unsaved";
import { spelledOut, Visible } from "../../ui/Visible";
import { objectOf, type Argument } from "./answering";
import { Arguments } from "./Arguments";

interface Props {
  given: Argument[];
  error: unknown;
  onChange: () => void;
  onApprove: (editedArgs: string) => void;
  onClose: () => void;
}

export function EditDialog({ given, error, onChange, onApprove, onClose }: Props) {
  const [typed, setTyped] = useState(new Map<string, string>());
  const fields = given.map((argument) => {
    const text = typed.get(argument.name) ?? textOf(argument);
    // An unedited value is sent back unchanged, keeping its exact digits and line endings.
    const value = text === textOf(argument) ? argument.value : jsonOf(argument, text);
    return { argument, text, value };
  });
  const changes = fields.flatMap(({ argument: { name, value: beforeEdit }, value }) =>
    value === undefined || value === beforeEdit ? [] : [{ name, value, beforeEdit }],
  );
  const isReady = changes.length > 0 && fields.every(({ value }) => value !== undefined);
  const members = fields.flatMap(({ argument, value }): [string, string][] =>
    value ? [[argument.name, value]] : [],
  );
  return (
    <Dialog title="Edit the arguments" onClose={onClose}>
      <Unsaved when={fields.some(({ argument, text }) => text !== textOf(argument))} />
      {fields.map(({ argument, text, value }) => (
        <Field
          key={argument.name}
          label={<Visible text={argument.name + (argument.required ? "" : " (optional)")} />}
          hint={value === undefined && !(isNumber(argument) && text.trim()) ? <span className="fault">{remedy(argument)}</span> : hint(argument, text)}
        >
          <Input
            argument={argument}
            text={text}
            aria-invalid={value === undefined}
            onText={(edited) => {
              setTyped(new Map(typed).set(argument.name, edited));
              onChange();
            }}
          />
        </Field>
      ))}
      {changes.length > 0 && (
        <section className="stack tight" aria-label="Your changes">
          <h3>Your changes</h3>
          <Arguments shown={changes} />
        </section>
      )}
      <Failure error={error} />
      <p className="muted">The changed call is checked afresh, and earlier votes no longer count.</p>
      <div className="row choices">
        <Button kind="primary" disabled={!isReady} onClick={() => onApprove(objectOf(members))}>
          Approve with changes
        </Button>
        <Button onClick={onClose}>Cancel</Button>
      </div>
    </Dialog>
  );
}

interface Control extends AriaAttributes {
  argument: Argument;
  text: string;
  onText: (text: string) => void;
}

function Input({ argument, text, onText, ...rest }: Control) {
  const control = { ...rest, value: text, onChange: ({ target }: { target: { value: string } }) => onText(target.value) };
  const { type, value, required } = argument;
  const options = optionsOf(argument);
  if (options.length) {
    return (
      <select {...control}>
        {(!required || value === null) && <option value="">Left out</option>}
        {[...new Set(value === null ? options : [...options, value])].map((json) => (
          <option key={json} value={json}>
            {spelledOut(json.startsWith('"') ? (JSON.parse(json) as string) : json)}
          </option>
        ))}
      </select>
    );
  }
  if (isNumber(argument)) return <NumberText {...rest} text={text} onText={onText} />;
  const rows = Math.min(10, text.split("\n").length + Math.floor(text.length / 60));
  return <textarea rows={rows} className={type === "string" ? "" : "mono"} {...control} />;
}

const isNumber = ({ type }: Argument) => type === "number" || type === "integer";
const isText = (argument: Argument) => argument.type === "string" && !argument.options.length;
const optionsOf = ({ type, options }: Argument) =>
  !options.length && type === "boolean" ? ["true", "false"] : options;

/**
 * Shows invisible characters in a hint, because spelling them out in the input would change the
 * value.
 */
function hint({ description }: Argument, text: string) {
  if (spelledOut(text) === text) return description && <Visible text={description} />;
  return (
    <span className="text">
      With its invisible characters: <Visible text={text} />
    </span>
  );
}

function remedy(argument: Argument): string {
  if (isNumber(argument)) return "Enter a number.";
  return 'Enter JSON, such as "text", ["a", "b"] or {"key": 1}.';
}

function textOf(argument: Argument): string {
  const { value } = argument;
  if (value === null) return "";
  return isText(argument) ? ((JSON.parse(value) as string | null) ?? "") : value;
}

/** Returns JSON text, null to omit the argument, or undefined if the text is invalid. */
function jsonOf(argument: Argument, text: string): string | null | undefined {
  if (!text && !argument.required) return null;
  if (isText(argument)) return JSON.stringify(text);
  if (isNumber(argument)) return readNumber(text).json;
  try {
    JSON.parse(text);
    return text.trim();
  } catch {
    return undefined;
  }
}
