import { FlaskConical } from "lucide-react";
import { Link, useSearchParams } from "react-router";
import { useList } from "../../api/queries";
import { useMe } from "../../shell/me";
import { Status } from "../../ui/Badge";
import { Page } from "../../ui/Page";
import { Empty } from "../../ui/states";
import { Paged, Table, type Columns } from "../../ui/Table";
import { When } from "../../ui/time";
import { Visible } from "../../ui/Visible";
import { AgentFilter } from "../versions/AgentFilter";
import { Evaluate } from "./Evaluate";
import { Tally } from "./Tally";
import { evaluationPage, type Evaluation } from "./format";

const COLUMNS: Columns<Evaluation> = {
  Agent: ({ id, agentId, agentVersion }) => (
    <Link to={evaluationPage(id)}>
      {agentId}, version {agentVersion}
    </Link>
  ),
  Dataset: ({ datasetId }) => datasetId ?? <span className="muted">Contract check</span>,
  Status: ({ status }) => <Status of={status} />,
  Passed: (evaluation) => <Tally of={evaluation} />,
  Started: ({ createdAt, ownerId, releaseId, isBaseline }) => (
    <>
      <When at={createdAt} />, by {releaseId ? <Link to={`/admin/releases/${releaseId}`}>{isBaseline ? "a behaviour check" : "a release"}</Link> : <Visible text={ownerId} />}
    </>
  ),
};

export function Evaluations() {
  const agentId = useSearchParams()[0].get("agent");
  const list = useList<Evaluation>("/api/evaluations", { agentId }, 3000);
  const empty = (
    <Empty icon={FlaskConical} title="No evaluation yet">
      An evaluation runs one version of an agent on a <Link to="/admin/datasets">dataset</Link>, and scores each reply.
    </Empty>
  );
  return (
    <Page title="Evaluations" about="How versions of agents did on datasets, newest first." actions={useMe().has("developer") && <Evaluate primary />}>
      <AgentFilter />
      <Paged list={list} empty={empty}>
        {(items) => <Table items={items} columns={COLUMNS} />}
      </Paged>
    </Page>
  );
}
