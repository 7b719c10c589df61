import "./versions.css";
import type { Schemas } from "../../api/client";
import { Visible } from "../../ui/Visible";
import { notesOn } from "../configure/resource/labels";

export type Difference = Schemas["Difference"];

/** In a path, these keys are followed by a user-chosen name, which is shown unchanged. */
const NAMED: Record<string, string> = { grants: "Grant of", delegates: "Delegate", tools: "Tool", approvalSteps: "Approval step" };
const RESOURCES: Record<string, string> = { tools: "Tool", skills: "Skill", skillAssignments: "Skill assignment" };

export function labelOf(path: string): string {
  const [first = "", ...rest] = path.split(".");
  if (rest.length && Object.hasOwn(NAMED, first)) return `${NAMED[first]} ${rest.join(".")}`;
  if (first === "resources") return `${RESOURCES[rest[0] ?? ""] ?? ""} ${rest.slice(1).join(" › ")}`;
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
            {linesOf(difference).map((line, at, lines) => (
              <Line key={at} line={line} other={counterpart(lines, at)} />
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

/** If exactly one line replaces another, returns the other line of the pair. */
function counterpart(lines: string[], at: number): string | undefined {
  const first = lines[at]?.startsWith("+") ? at - 1 : at;
  const signs = [-1, 0, 1, 2].map((n) => lines[first + n]?.[0] ?? " ").join("");
  return /^[^-]-\+[^+]$/.test(signs) ? lines[first === at ? at + 1 : first] : undefined;
}

/** Highlights the changed words, which are hard to find in an instruction's one long line. */
function Marked({ text, other }: { text: string; other: string }) {
  const [own, others] = [text.split(/(?<= )/), other.split(/(?<= )/)];
  const most = Math.min(own.length, others.length);
  let [start, end] = [0, 0];
  while (start < most && own[start] === others[start]) start++;
  while (start + end < most && own.at(-1 - end) === others.at(-1 - end)) end++;
  if (start + end === 0) return <Visible text={text} />;
  const words = (from: number, to?: number) => <Visible text={own.slice(from, to).join("")} />;
  return (
    <>
      {words(0, start)}
      <mark>{words(start, own.length - end)}</mark>
      {words(own.length - end)}
    </>
  );
}

/** Shows one line of a unified diff. */
function Line({ line, other }: { line: string; other?: string }) {
  if (line.startsWith("@@")) return <div className="muted">…</div>;
  const text = other ? <Marked text={line.slice(1)} other={other.slice(1)} /> : <Visible text={line.slice(1)} />;
  if (line.startsWith(" ")) return <div>{text}</div>;
  const [Mark, word] = line.startsWith("-") ? (["del", "was "] as const) : (["ins", "now "] as const);
  return (
    <Mark>
      <span className="unseen">{word}</span>
      {text}
    </Mark>
  );
}
