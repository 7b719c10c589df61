import { Visible } from "../../ui/Visible";
import type { Argument } from "./answering";
import { Arguments, type Shown } from "./Arguments";

/** Shows a flow's approval step: its author's question, and the next step's input. */
export function StepFacts({ given }: { given: Argument[] }) {
  if (given.some(({ value, beforeEdit }) => value !== beforeEdit)) return <Arguments shown={given} />;
  const jsonOf = (wanted: string) => given.find(({ name }) => name === wanted)?.value ?? null;
  const [step, message] = ["step", "message"].map((name) => JSON.parse(jsonOf(name) ?? '""') as string);
  const input = jsonOf("input");
  return (
    <>
      {message && (
        <blockquote className="asked text">
          <Visible text={message} />
        </blockquote>
      )}
      <div className="stack tight">
        <p className="muted">
          The flow waits at its step <Visible text={step ?? ""} />
          {input ? ", and would go on with:" : "."}
        </p>
        {input && <Arguments shown={fieldsOf(input)} />}
      </div>
    </>
  );
}

function fieldsOf(json: string): Shown[] {
  const shown = (name: string, value: string) => ({ name, value, beforeEdit: value });
  const value: unknown = JSON.parse(json);
  // Keep the JSON text whole if parsing it would round a number.
  const isExact = JSON.stringify(value).replace(/\s/g, "") === json.replace(/\s/g, "");
  const fields = isExact && json.startsWith("{") ? Object.entries(value as object) : [];
  return fields.length ? fields.map(([name, each]) => shown(name, JSON.stringify(each, null, 2))) : [shown("input", json)];
}
