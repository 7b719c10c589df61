import { Rocket } from "lucide-react";
import { Link, useSearchParams } from "react-router";
import { useList } from "../../api/queries";
import { useMe } from "../../shell/me";
import { Page } from "../../ui/Page";
import { Empty } from "../../ui/states";
import { Paged, Table, type Columns } from "../../ui/Table";
import { When } from "../../ui/time";
import { Visible } from "../../ui/Visible";
import { AgentFilter } from "../versions/AgentFilter";
import { BeginRelease } from "./BeginRelease";
import { currentStage, ReleaseStatus, stageName, type Release } from "./format";

const COLUMNS: Columns<Release> = {
  Release: ({ id, agentId, version }) => (
    <Link to={`/admin/releases/${id}`}>
      {agentId}, version {version}
    </Link>
  ),
  Status: (release) => <ReleaseStatus of={release} />,
  Stage: (release) => {
    const stage = currentStage(release);
    return stage && stageName(stage.name);
  },
  Replaces: ({ fromVersion }) => `Version ${fromVersion}`,
  Started: ({ createdAt, ownerId }) => (
    <>
      <When at={createdAt} />, by <Visible text={ownerId} />
    </>
  ),
};

export function Releases() {
  const agentId = useSearchParams()[0].get("agent");
  const list = useList<Release>("/api/releases", { agentId }, 3000);
  const empty = (
    <Empty icon={Rocket} title="No release yet">
      A developer begins one here, or with <code>agentic deploy</code>.
    </Empty>
  );
  return (
    <Page title="Releases" about="New versions on their way through the checks, newest first." actions={useMe().has("developer") && <BeginRelease primary agentId={agentId ?? undefined} />}>
      <AgentFilter />
      <Paged list={list} empty={empty}>
        {(items) => <Table items={items} columns={COLUMNS} />}
      </Paged>
    </Page>
  );
}
