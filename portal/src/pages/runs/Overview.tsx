import { ChartColumn } from "lucide-react";
import { Link } from "react-router";
import { api, type Schemas } from "../../api/client";
import { withQuery } from "../../api/queries";
import { Page } from "../../ui/Page";
import { Empty, Loaded } from "../../ui/states";
import { Table, type Columns } from "../../ui/Table";
import { duration } from "../../ui/time";
import { Chart } from "./Chart";
import { compact, dollars, Figure, formatCost, whole } from "./figures";
import { PeriodLinks, useDays } from "./PeriodLinks";
import { grouped, hoursIn, type Hour } from "./periods";

type Figures = Schemas["Figures"];

const timeToApprove = (of: Figures) => (of.approvedCalls ? duration(of.approvalSeconds / of.approvedCalls) : "–");
const sum = (hours: Hour[], figure: keyof Figures) => hours.reduce((total, hour) => total + hour[figure], 0);

const AGENTS: Columns<Figures & { id: string }> = {
  Agent: ({ id }) => <Link to={withQuery("/runs", { agent: id, delegated: 1 })}>{id}</Link>,
  Runs: ({ runs }) => whole(runs),
  Failed: ({ failedRuns }) => whole(failedRuns),
  Calls: ({ calls }) => whole(calls),
  Denied: ({ deniedCalls }) => whole(deniedCalls),
  "Time to approve": timeToApprove,
  Tokens: ({ tokens }) => whole(tokens),
  Cost: (of) => (of.tokens ? formatCost(of) : "–"),
};

export function Overview() {
  const days = useDays("1");
  const hours = hoursIn(Number(days));
  const query = api.useQuery("get", "/api/overview", { params: { query: { hours } } }, { refetchInterval: 10_000 });
  return (
    <Page title="Overview" about="What agents did, what was stopped, and what it took." actions={<PeriodLinks days={days} />}>
      <Loaded query={query}>
        {(overview) =>
          overview.hours.length ? (
            <>
              <Totals overview={overview} />
              <Charts groups={grouped(overview, hours, days !== "1")} each={days === "1" ? "hour" : "day"} />
              <h2>The busiest agents</h2>
              <Table items={overview.agents.map((agent) => ({ ...agent, id: agent.agentId }))} columns={AGENTS} />
            </>
          ) : (
            <div className="card">
              <Empty icon={ChartColumn} title="Nothing ran in this period">
                Calls, denials, approvals and tokens are charted here once an agent has run.
              </Empty>
            </div>
          )
        }
      </Loaded>
    </Page>
  );
}

function Totals({ overview: { total } }: { overview: Schemas["Overview"] }) {
  return (
    <dl className="card figures">
      <Figure label="Runs" note={`${whole(total.failedRuns)} failed`}>
        {whole(total.runs)}
      </Figure>
      <Figure label="Tool calls" note={`${whole(total.deniedCalls)} denied`}>
        {whole(total.calls)}
      </Figure>
      <Figure label="Mean time to approve" note={`${whole(total.approvedCalls)} approved, ${whole(total.rejectedCalls)} rejected`}>
        {timeToApprove(total)}
      </Figure>
      <Figure label="Tokens" note={total.tokens > 0 && `Cost: ${formatCost(total)}`}>
        {compact(total.tokens)}
      </Figure>
    </dl>
  );
}

function Charts({ groups, each }: { groups: [string, Hour[]][]; each: string }) {
  const bars = (figure: keyof Figures) => groups.map(([label, hours]) => ({ label, value: sum(hours, figure) }));
  const waits = groups.map(([label, hours]) => {
    const approved = sum(hours, "approvedCalls");
    return { label, value: approved ? sum(hours, "approvalSeconds") / approved : null };
  });
  return (
    <div className="charts">
      <Chart title="Volume" about={`Tool calls each ${each}`} bars={bars("calls")} format={whole} />
      <Chart title="Denials" about={`Calls that a rule refused, each ${each}`} bars={bars("deniedCalls")} format={whole} tone="bad" />
      <Chart title="Time to approve" about={`The mean of each ${each}`} bars={waits} format={duration} tone="warn" />
      {bars("knownCostUsd").some(({ value }) => value) ? (
        <Chart title="Spend" about={`Dollars each ${each}, where the price is known`} bars={bars("knownCostUsd")} format={dollars} tone="good" />
      ) : (
        <Chart title="Spend" about={`Tokens each ${each}`} bars={bars("tokens")} format={whole} tone="good" />
      )}
    </div>
  );
}
