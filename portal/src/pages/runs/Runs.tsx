import { Activity } from "lucide-react";
import { Link, useSearchParams } from "react-router";
import type { Schemas } from "../../api/client";
import { useList } from "../../api/queries";
import { useMe } from "../../shell/me";
import { Badge, Status } from "../../ui/Badge";
import { Field } from "../../ui/Field";
import { Page } from "../../ui/Page";
import { Empty } from "../../ui/states";
import { Paged, Table, type Columns } from "../../ui/Table";
import { When } from "../../ui/time";
import { Visible } from "../../ui/Visible";
import { dollars, formatElapsed, requestOf, whole, type Run } from "./figures";
import { startOf } from "./periods";
import { useTyped } from "./useTyped";

const STATUSES: Record<Schemas["RunStatus"], string> = {
  running: "Running",
  awaiting_input: "Waiting",
  paused: "Paused",
  queued: "Queued",
  completed: "Completed",
  failed: "Failed",
  cancelled: "Cancelled",
};

/** The filters are kept in the URL, so that a list can be shared and bookmarked. */
export function Runs() {
  const me = useMe();
  const [search, setSearch] = useSearchParams();
  const chosen = (name: string) => search.get(name) ?? "";
  const choose = (name: string, value: string) => {
    // A delayed change must keep those that were made since this render.
    const all = Object.entries({ ...Object.fromEntries(new URLSearchParams(location.search)), [name]: value });
    setSearch(all.filter(([, given]) => given), { replace: true });
  };
  const filters = {
    status: chosen("status"),
    agentId: chosen("agent"),
    ownerId: chosen("mine") && me.id,
    topLevel: !chosen("delegated"),
    q: chosen("q"),
    from: startOf(chosen("from")),
    to: startOf(chosen("to"), 1),
  };
  const list = useList<Run>("/api/runs", filters, filters.q ? undefined : 5000);
  const agents = useList<{ id: string }>("/api/agents", { limit: 1000 }).items.map(({ id }) => id);

  const tick = (name: string, label: string) => (
    <label className="row tick">
      <input type="checkbox" checked={!!chosen(name)} onChange={(e) => choose(name, e.target.checked ? "1" : "")} />
      {label}
    </label>
  );
  const text = useTyped(chosen("q"), (value) => choose("q", value));
  const from = useTyped(chosen("from"), (value) => choose("from", value));
  const to = useTyped(chosen("to"), (value) => choose("to", value));
  const columns: Columns<Run> = {
    Request: (run) => (
      <Link className="run-request" to={`/runs/${run.id}`}>
        <Visible text={requestOf(run).slice(0, 200).trim() || (run.contentWithheld ? "Withheld" : run.erased ? "Erased" : "No message")} />
      </Link>
    ),
    Status: ({ status, evaluationId }) => (
      <span className="row tags">
        <Status of={status} />
        {evaluationId && <Badge>evaluation</Badge>}
      </span>
    ),
    Agent: ({ chain }) => chain.join(" → "),
    For: ({ userId }) => <Visible text={userId || "–"} />,
    Started: ({ createdAt }) => <When at={createdAt} />,
    Took: (run) => formatElapsed(run.createdAt, run.finishedAt, list.query.dataUpdatedAt),
    Tokens: ({ usage }) => whole(usage.totalTokens),
    Cost: ({ usage }) => <span className={usage.costUsd == null ? "muted" : ""}>{dollars(usage.costUsd)}</span>,
  };
  const empty = list.query.hasNextPage ? (
    <Empty icon={Activity} title="No match in the newest runs">
      Show more searches older ones. Dates or an agent narrow the search.
    </Empty>
  ) : search.size ? (
    <Empty icon={Activity} title="No run matches">
      <Link to="/runs">Clear the filters</Link>
    </Empty>
  ) : (
    <Empty icon={Activity} title="No runs yet">
      Each message to an agent starts a run, which appears here.
    </Empty>
  );
  const ofOwnAgents = me.has("developer") ? ", and the runs of your own agents" : "";
  const about = me.has("auditor") ? "What every agent was asked" : `What you have asked of agents${ofOwnAgents}`;
  return (
    <Page title="Runs" about={`${about}, newest first.`}>
      <div className="row run-filters" role="search">
        <Field label="Search">
          <input type="search" maxLength={200} placeholder="Message, reply, tool or argument" {...text} />
        </Field>
        <Field label="From">
          <input type="date" max="9998-12-31" {...from} />
        </Field>
        <Field label="To">
          <input type="date" max="9998-12-31" {...to} />
        </Field>
        <Field label="Status">
          <select value={filters.status} onChange={(e) => choose("status", e.target.value)}>
            <option value="">Any</option>
            {Object.entries(STATUSES).map(([status, label]) => (
              <option key={status} value={status}>
                {label}
              </option>
            ))}
          </select>
        </Field>
        <Field label="Agent">
          <select value={filters.agentId} onChange={(e) => choose("agent", e.target.value)}>
            {[...new Set(["", ...agents, filters.agentId])].map((id) => (
              <option key={id} value={id}>
                {id || "Any"}
              </option>
            ))}
          </select>
        </Field>
        {tick("delegated", "With delegated runs")}
        {me.has("auditor", "developer") && tick("mine", "Only mine")}
      </div>
      <div className="stack run-list">
        <Paged list={list} empty={empty}>
          {(runs) => <Table items={runs} columns={columns} />}
        </Paged>
      </div>
    </Page>
  );
}
