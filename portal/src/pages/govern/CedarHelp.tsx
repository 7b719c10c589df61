import { Fragment, type ReactNode } from "react";
import { Link } from "react-router";
import type { Schemas } from "../../api/client";
import { useAll } from "../configure/resource/data";

/** Lists the names that a rule can read, with this tenant's own totals. */
export function CedarHelp() {
  const totals = useAll<Schemas["Total"]>("/api/totals").data?.map(({ name }) => name) ?? [];
  const names: [string[], ReactNode][] = [
    [["context.args.NAME"], "An argument of the call."],
    [["context.user.id", "context.user.account", "context.user.groups"], "Whom the agent acts for."],
    [["context.chain"], "The agents that led to this call."],
    [["context.now"], "When the call is decided, as a datetime."],
    [["context.time.hour", "context.time.minute", "context.time.weekday"], 'Monday is 1 and Sunday is 7. In UTC, unless the rule has @timezone("Europe/Berlin") above it.'],
    [["resource.tags", "resource.category", "resource.riskLevel", "resource.server"], 'The tool, as in resource.tags.contains("production").'],
    [["principal.tags"], "The agent’s tags."],
    [
      (totals.length ? totals : ["NAME"]).map((name) => `context.totals.${name}`),
      <>
        One of your <Link to="/admin/totals" target="_blank">totals</Link>, with this call included if it covers the tool. Compare a count with &gt; 10, and a sum with
        .greaterThan(decimal("500.0")).
      </>,
    ],
    [["context.untrustedArgs"], 'The arguments whose values came neither from the user nor from a trusted result, as in .contains("iban").'],
    [["context.paths.allUnder", "context.paths.anyUnder"], 'The folders that hold every path in the call, or at least one, as in .contains("/data").'],
    [["context.hosts", "context.emailDomains", "context.programs"], "The sets found in its URLs, email addresses and shell commands."],
    [["context.sql.kinds", "context.sql.tables"], "What its SQL does, such as select or delete, and to which tables."],
    [["context.files.read", "context.files.written", "context.commands"], 'What a coding assistant uses, as in .contains("secret") or .contains("git push").'],
  ];
  return (
    <details className="cedar-help">
      <summary>What a rule can read</summary>
      <dl className="facts">
        {names.map(([group, meaning]) => (
          <Fragment key={group[0]}>
            <dt>
              {group.map((name) => (
                <code key={name}>{name}</code>
              ))}
            </dt>
            <dd>{meaning}</dd>
          </Fragment>
        ))}
      </dl>
      <p className="muted">The last three rows need kinds of argument, which you set on the tool’s page. If a fact cannot be worked out, the call is denied.</p>
    </details>
  );
}
