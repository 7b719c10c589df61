/** The facts that policies read about a call, under the names that a rule uses for them. */
import type { Schemas } from "../../api/client";
import { Visible } from "../../ui/Visible";

type Facts = Schemas["Explanation"]["facts"];

function rowsOf(facts: Facts): [name: string, value: string][] {
  if (!facts) return [];
  const { now, resource, agentTags, totals = {}, untrustedArgs, paths, hosts, emailDomains, programs, sql, files, commands, unknown = {} } = facts;
  const within = (prefix: string, members?: object | null) =>
    Object.entries(members ?? {}).map(([name, value]) => [`${prefix}${name}`, value] as [string, unknown]);
  const known = [
    ...within("", { now: now && new Date(now).toUTCString() }),
    ...within("resource.", resource),
    ...within("tags of ", agentTags),
    ...within("totals.", totals),
    ...within("", { untrustedArgs }),
    ...within("paths.", paths),
    ...within("", { hosts, emailDomains, programs }),
    ...within("sql.", sql),
    ...within("files.", files),
    ...within("", { commands }),
  ].filter(([, value]) => value != null && value !== "");
  // Members are quoted, so that one with a comma cannot pass for two.
  const written = (value: unknown) => (Array.isArray(value) ? value.map((each) => JSON.stringify(each)).join(", ") || "none" : String(value));
  return [
    ...known.map(([name, value]): [string, string] => [name, written(value)]),
    ...Object.entries(unknown).map(([name, cause]): [string, string] => [name, `unknown, because ${cause}`]),
  ];
}

export const hasFacts = (facts: Facts) => rowsOf(facts).length > 0;

export function PolicyFacts({ of }: { of: Facts }) {
  return (
    <ul className="policy-facts">
      {rowsOf(of).map(([name, value], n) => (
        <li key={n}>
          <code className="muted">
            <Visible text={name} />:
          </code>{" "}
          <Visible text={value} />
        </li>
      ))}
      {of?.notes?.map(({ text }, n) => (
        <li key={`note-${n}`} className="muted">
          <Visible text={text} />
        </li>
      ))}
    </ul>
  );
}
