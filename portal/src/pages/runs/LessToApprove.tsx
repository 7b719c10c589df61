import { TrendingDown } from "lucide-react";
import { Link } from "react-router";
import { api, type Schemas } from "../../api/client";
import { Badge } from "../../ui/Badge";
import { Page } from "../../ui/Page";
import { Empty, Loaded, Notice } from "../../ui/states";
import { Table, type Columns } from "../../ui/Table";
import { duration } from "../../ui/time";
import { Visible } from "../../ui/Visible";
import { Figure, whole } from "./figures";
import { PeriodLinks, useDays } from "./PeriodLinks";

type Rule = Schemas["RuleRequests"];
type Figures = Schemas["RequestFigures"];

/** Each kind of rule, and the pages on which it is set. */
const KINDS: Record<string, [string, string?]> = {
  policy: ["Policy", "policies"],
  guardrail: ["Guardrail", "guardrails"],
  grant: ["Grant to", "tools"],
  risk_class: ["Risk class of", "agents"],
  step: ["Approval step of", "agents"],
  edit: ["An approver's edit"],
  unknown_outcome: ["A repeat of a write that may have run"],
  tool_change: ["A changed tool"],
  unrecorded: ["Rule not recorded"],
};
const OUTCOMES = ["approved", "edited", "rejected", "expired", "withdrawn", "pending"] as const;

const answers = (of: Figures) =>
  OUTCOMES.filter((outcome) => of[outcome])
    .map((outcome) => `${whole(of[outcome])} ${outcome}`)
    .join(", ");
const took = (seconds: number | null) => (seconds == null ? "–" : duration(seconds));
const always = (of: Figures) => of.alwaysApproved && <Badge tone="good">always approved</Badge>;

function RuleLink({ rule: { rule, name, ruleId, toolId } }: { rule: Rule }) {
  const [kind, pages] = KINDS[rule] ?? [rule];
  const label = <Visible text={name ? `${kind} ${name}` : kind} />;
  if (!pages) return label;
  return ruleId ? <Link to={`/admin/${pages}/${encodeURIComponent(toolId ?? ruleId)}`}>{label}</Link> : <span>{label} (deleted)</span>;
}

const COLUMNS: Columns<Rule> = {
  Rule: (rule) => (
    <span className="row tags">
      <RuleLink rule={rule} />
      {always(rule)}
    </span>
  ),
  Asked: ({ requests, alone }) => (
    <>
      {whole(requests)} {alone < requests && <small className="muted">({whole(requests - alone)} with another rule)</small>}
    </>
  ),
  Answers: answers,
  "Median wait": ({ medianSeconds }) => took(medianSeconds),
  "9 in 10 within": ({ p90Seconds }) => took(p90Seconds),
  Tools: ({ tools }) => (
    <ul className="rule-tools">
      {tools.map((each) => (
        <li key={each.tool}>
          {each.tool ? (
            <code>
              <Visible text={each.tool} />
            </code>
          ) : (
            "Input or output"
          )}{" "}
          {tools.length > 1 && (
            <small className="muted">
              {answers(each)} · {took(each.medianSeconds)} {always(each)}
            </small>
          )}
        </li>
      ))}
    </ul>
  ),
};

export function LessToApprove() {
  const days = useDays("30");
  const query = api.useQuery("get", "/api/overview/approvals", { params: { query: { hours: Number(days) * 24 } } });
  return (
    <Page title="Less to approve" about="Which rules ask people most, and what they answer." actions={<PeriodLinks days={days} />}>
      <Loaded query={query}>
        {({ total, rules, truncated }) =>
          rules.length ? (
            <>
              <dl className="card figures">
                <Figure label="Requests" note={answers(total)}>
                  {whole(total.requests)}
                </Figure>
                <Figure label="Median wait" note={total.p90Seconds != null && `9 in 10 within ${took(total.p90Seconds)}`}>
                  {took(total.medianSeconds)}
                </Figure>
                <Figure label="Rules always approved" note="At least 5 approved, and none edited, rejected or expired">
                  {whole(rules.filter((rule) => rule.alwaysApproved).length)}
                </Figure>
              </dl>
              <Table items={rules.map((rule, id) => ({ ...rule, id }))} columns={COLUMNS} />
              {truncated && <Notice>Rules that asked less often are left out.</Notice>}
            </>
          ) : (
            <div className="card">
              <Empty icon={TrendingDown} title="No rule asked anyone in this period" />
            </div>
          )
        }
      </Loaded>
    </Page>
  );
}
