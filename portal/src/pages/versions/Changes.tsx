import "./versions.css";
import type { Schemas } from "../../api/client";
import { Visible } from "../../ui/Visible";
import { notesOn } from "../configure/resource/words";

export type Difference = Schemas["Difference"];

/** What follows these in a path is a name that someone chose, and stays as it is. */
const NAMED: Record<string, string> = { grants: "Grant of", delegates: "Delegate", tools: "Tool", approvalSteps: "Approval step" };

export function labelOf(path: string): string {
  const [first = "", ...rest] = path.split(".");
  if (rest.length && Object.hasOwn(NAMED, first)) return `${NAMED[first]} ${rest.join(".")}`;
  if (path === "keyAddresses") return "Addresses that get a model's key";
  return [first, ...rest].map((name) => (/^\d+$/.test(name) ? Number(name) + 1 : notesOn(name).label)).join(" › ");
}

export function Changes({ of }: { of: Difference[] }) {
  return (
    <dl className="changes">
      {of.map((difference, n) => (
        <div key={n}>
          <dt>
            <Visible text={labelOf(difference.path)} />
          </dt>
          <dd>
            {linesOf(difference).map((line, at) => (
              <Line key={at} line={line} />
            ))}
          </dd>
        </div>
      ))}
    </dl>
  );
}

function linesOf({ lines, before, after }: Difference): string[] {
  if (lines?.length) return lines.filter((line, n) => n > 0 || !line.startsWith("@@"));
  const written = (sign: string, value: unknown) => {
    if (value === null || (Array.isArray(value) && !value.length)) return [];
    return [sign + (typeof value === "string" && value ? value : JSON.stringify(value, null, 2))];
  };
  return [...written("-", before), ...written("+", after)];
}

/** One line of a unified diff. */
function Line({ line }: { line: string }) {
  if (line.startsWith("@@")) return <div className="muted">…</div>;
  const text = <Visible text={line.slice(1)} />;
  if (line.startsWith(" ")) return <div>{text}</div>;
  const [Mark, word] = line.startsWith("-") ? (["del", "was "] as const) : (["ins", "now "] as const);
  return (
    <Mark>
      <span className="unseen">{word}</span>
      {text}
    </Mark>
  );
}
