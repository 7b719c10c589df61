/** The grid that shows which agent may use which tool. */
import { Check, Clock, Eye, Grid3x3, Minus, Plus, UserCheck } from "lucide-react";
import { useState } from "react";
import type { Schemas } from "../../api/client";
import { useMe } from "../../shell/me";
import { Badge, Status } from "../../ui/Badge";
import { Button } from "../../ui/Button";
import { Page } from "../../ui/Page";
import { Empty, Loaded } from "../../ui/states";
import { Delete } from "./resource/actions";
import { useAll, within } from "./resource/data";
import { Editor } from "./resource/Editor";
import { matching, Named } from "./resource/pages";
import { counted } from "./resource/labels";
import { usualPermissions } from "./tools";

type Agent = Schemas["Agent"];
type Tool = Schemas["Tool"];
type Grant = Schemas["Grant"];
const GRANTS = "/api/grants";
const ROWS = 50;
const COLUMNS = 30;

const STATES = {
  granted: { tone: "good", Icon: Check },
  "with approval": { tone: "accent", Icon: UserCheck },
  "cannot call": { tone: "plain", Icon: Eye },
  requested: { tone: "warn", Icon: Clock },
} as const;

function stateOf({ status, permissions, conditions }: Grant, tool: Tool): keyof typeof STATES {
  if (status === "requested") return "requested";
  if (!permissions.includes("execute") || (tool.category === "write" && !permissions.includes("write"))) return "cannot call";
  if (tool.category !== "read-only" && !permissions.includes("write")) return "with approval";
  return conditions?.requireApproval || conditions?.approvalPolicy ? "with approval" : "granted";
}

export function Access() {
  const me = useMe();
  const [agents, tools, grants] = [useAll<Agent>("/api/agents"), useAll<Tool>("/api/tools"), useAll<Grant>(GRANTS)];
  // A developer cannot see the grants of others' agents, which would wrongly appear to have none.
  const known = agents.data?.filter(({ ownerId }) => me.has("auditor") || ownerId === me.id);
  const data = known && tools.data && grants.data && { agents: known, tools: tools.data, grants: grants.data };
  return (
    <Page title="Access" about="Which agent may use which tool. Risk classes and policies can still ask or deny.">
      <Loaded query={{ data, error: agents.error ?? tools.error ?? grants.error }}>
        {(all) =>
          all.agents.length && all.tools.length ? (
            <Grid {...all} />
          ) : (
            <div className="card">
              <Empty icon={Grid3x3} title="Nothing to grant yet">
                Register an agent and a tool first.
              </Empty>
            </div>
          )
        }
      </Loaded>
    </Page>
  );
}

function Grid(all: { agents: Agent[]; tools: Tool[]; grants: Grant[] }) {
  const me = useMe();
  const [search, setSearch] = useState({ tools: "", agents: "" });
  const [rows, setRows] = useState(ROWS);
  const [open, setOpen] = useState<{ agent: Agent; tool: Tool; grant?: Grant }>();
  const grants = new Map(all.grants.map((grant) => [`${grant.agentId}/${grant.toolId}`, grant]));
  const [agents, tools] = [matching(all.agents, search.agents), matching(all.tools, search.tools)];
  const columns = agents.slice(0, COLUMNS);

  function cell(agent: Agent, tool: Tool) {
    const grant = grants.get(`${agent.id}/${tool.id}`);
    const state = grant && stateOf(grant, tool);
    const mayWrite = me.has("admin") || (me.has("developer") && (grant ?? agent).ownerId === me.id);
    const { tone, Icon } = state ? STATES[state] : { tone: undefined, Icon: mayWrite ? Plus : Minus };
    const label = `${agent.name}, ${tool.name}: ${state ?? "not granted"}`;
    return (
      <button type="button" className="cell" aria-label={label} disabled={!mayWrite} onClick={() => setOpen({ agent, tool, grant })}>
        {state ? <Badge tone={tone}><Icon aria-hidden /> {state}</Badge> : <Icon aria-hidden />}
      </button>
    );
  }

  return (
    <>
      <div className="row">
        {(["tools", "agents"] as const).map((kind) => (
          <input key={kind} type="search" className="finder" aria-label={`Find ${kind}`} placeholder={`Find ${kind}`} value={search[kind]} onChange={({ target }) => setSearch({ ...search, [kind]: target.value })} />
        ))}
        <span className="muted">
          {counted(tools.length, "tool")}, {counted(agents.length, "agent")}
          {agents.length > COLUMNS && `. Search for those after the first ${COLUMNS}.`}
        </span>
      </div>
      <div className="card flush">
        <div className="scrolls">
          <table className="table access">
            <thead>
              <tr>
                <th scope="col">Tool</th>
                {columns.map((agent) => (
                  <th key={agent.id} scope="col">
                    <Named path="/api/agents" item={agent} />
                    {agent.riskClassification}
                  </th>
                ))}
              </tr>
            </thead>
            <tbody>
              {tools.slice(0, rows).map((tool) => (
                <tr key={tool.id}>
                  <th scope="row">
                    <div className="row spread">
                      <Named path="/api/tools" item={tool} />
                      <Status of={tool.riskLevel ?? "medium"} />
                    </div>
                  </th>
                  {columns.map((agent) => (
                    <td key={agent.id}>{cell(agent, tool)}</td>
                  ))}
                </tr>
              ))}
            </tbody>
          </table>
        </div>
      </div>
      {tools.length > rows && <Button onClick={() => setRows(rows + ROWS)}>Show more</Button>}
      {open && (
        <Editor
          title={`${open.tool.name} for ${open.agent.name}`}
          path={GRANTS}
          item={open.grant}
          given={{ agentId: open.agent.id, toolId: open.tool.id }}
          suggested={{ permissions: usualPermissions(open.tool) }}
          onClose={() => setOpen(undefined)}
        >
          {open.grant && <Delete verb="Revoke" what="this grant" path={within(GRANTS, open.grant.id)} onDone={() => setOpen(undefined)} />}
        </Editor>
      )}
    </>
  );
}
