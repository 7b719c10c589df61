import { Link } from "react-router";
import { api } from "../../api/client";
import { Loaded } from "../../ui/states";
import { Table, type Columns } from "../../ui/Table";
import { When } from "../../ui/time";
import { useMayWrite } from "../configure/resource/data";
import { Part } from "../configure/resource/Part";
import { AGENTS, useMayInspect, type Agent } from "../versions/agent";
import { VersionOf } from "../versions/VersionOf";
import { Evaluate } from "./Evaluate";
import { Tally } from "./Tally";
import { comparisonPage, DatasetOf, type Evaluation } from "./format";

const ROWS = 10;

export function LatestScores({ item }: { item: Agent }) {
  return useMayInspect(item) && item.hasAddress && <Scores agent={item} />;
}

function Scores({ agent }: { agent: Agent }) {
  const { id, ownerId } = agent;
  const query = api.useQuery("get", "/api/agents/{id}/scores", { params: { path: { id } } });
  const scores = query.data?.items ?? [];
  const columns: Columns<Evaluation> = {
    Version: ({ agentVersion }) => <VersionOf agent={agent} version={agentVersion} />,
    Dataset: (evaluation) => <DatasetOf evaluation={evaluation} />,
    Passed: (evaluation) => <Tally of={evaluation} />,
    Evaluated: ({ createdAt }) => <When at={createdAt} />,
    Compare: (later) => {
      const earlier = scores.find((each) => each.datasetId === later.datasetId && each.agentVersion < later.agentVersion);
      return earlier && <Link to={comparisonPage(earlier.id, later.id)}>With version {earlier.agentVersion}</Link>;
    },
  };
  const actions = (
    <div className="row part-actions">
      {scores.length > 0 && <Link to={`/admin/evaluations?agent=${encodeURIComponent(id)}`}>Its evaluations</Link>}
      {useMayWrite(AGENTS, ownerId) && <Evaluate agentId={id} />}
    </div>
  );
  return (
    <Part title="Scores" about="The latest of each version on each dataset." action={actions}>
      <Loaded query={query}>{() => (scores.length ? <Table items={scores.slice(0, ROWS)} columns={columns} /> : <p className="card muted">None.</p>)}</Loaded>
    </Part>
  );
}
