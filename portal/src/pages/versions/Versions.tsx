import { useEffect } from "react";
import { Link } from "react-router";
import type { Schemas } from "../../api/client";
import { queries, useList } from "../../api/queries";
import { Badge } from "../../ui/Badge";
import { Notice } from "../../ui/states";
import { Paged, Table, type Columns } from "../../ui/Table";
import { When } from "../../ui/time";
import { Visible } from "../../ui/Visible";
import { useMayWrite, within } from "../configure/resource/data";
import { Part } from "../configure/resource/Part";
import { BeginRelease } from "../releases/BeginRelease";
import { AGENTS, differencesPage, useMayInspect, type Agent } from "./agent";
import { EndCanary, Rollback } from "./Rollback";
import { VersionOf } from "./VersionOf";

type Version = Schemas["VersionView"] & { id: number };

export function Versions({ item }: { item: Agent }) {
  return useMayInspect(item) && <History agent={item} />;
}

function History({ agent }: { agent: Agent }) {
  const mayWrite = useMayWrite(AGENTS, agent.ownerId);
  const list = useList<Schemas["VersionView"]>(`${within(AGENTS, agent.id)}/versions`, { limit: 10 });
  const [latest] = useList<Schemas["ReleaseView"]>("/api/releases", { agentId: agent.id, limit: 1 }, 5000).items;
  // Refetch this page's versions, scores and containers whenever the release advances.
  const progress = latest && [latest.id, latest.status, ...latest.stages.map(({ status }) => status)].join();
  useEffect(() => void (progress && queries.invalidateQueries()), [progress]);
  const deployment = (number: number) => agent.versionHistory?.findLast(({ version }) => version === number);
  const columns: Columns<Version> = {
    Version: ({ version }) => <VersionOf agent={agent} version={version} />,
    Made: ({ createdAt, createdBy }) => <WhenAndWho at={createdAt} by={createdBy} />,
    "Went live": ({ version, isRolledBack, hasAddress }) => {
      const went = deployment(version);
      if (!went) return <span className="muted">No</span>;
      if (!hasAddress && agent.hasAddress) return <span className="muted">It had no address</span>;
      return (
        <>
          <WhenAndWho at={went.timestamp} by={went.deployer} /> {isRolledBack ? <Badge tone="warn">rolled back</Badge> : went.rollback && <Badge>by rollback</Badge>}
        </>
      );
    },
    Changes: ({ version }) => {
      if (version !== agent.version) return <Link to={differencesPage(agent.id, ...inOrder(version, agent.version))}>Compare with live</Link>;
      const replaced = agent.versionHistory?.at(-2)?.version;
      return replaced && <Link to={differencesPage(agent.id, replaced, version)}>Since version {replaced}</Link>;
    },
    ...(mayWrite && {
      Action: ({ version, hasAddress }: Version) => {
        if (version === agent.canaryVersion) return <EndCanary agent={agent} />;
        // Going back to a version without an address would take the agent offline.
        if (!hasAddress && agent.hasAddress) return null;
        return version !== agent.version && deployment(version) && <Rollback agent={agent} to={version} />;
      },
    }),
  };
  const actions = (
    <div className="row part-actions">
      {latest && <Link to={`/admin/releases?agent=${encodeURIComponent(agent.id)}`}>Its releases</Link>}
      {mayWrite && (!latest || latest.finishedAt) && <BeginRelease agentId={agent.id} />}
    </div>
  );
  return (
    <Part title="Versions" about="Each change is a version. A run keeps the one that it began with." action={actions}>
      {latest && !latest.finishedAt && (
        <Notice tone={latest.status === "halted" ? "warn" : "accent"}>
          <Link to={`/admin/releases/${latest.id}`}>The release of version {latest.version}</Link> is {latest.status}.
        </Notice>
      )}
      <Paged list={list} empty={null}>
        {(versions) => <Table items={versions.map((each) => ({ ...each, id: each.version }))} columns={columns} />}
      </Paged>
    </Part>
  );
}

const inOrder = (a: number, b: number) => [Math.min(a, b), Math.max(a, b)] as const;

function WhenAndWho({ at, by }: { at: string; by: string }) {
  return (
    <>
      <When at={at} />, by <Visible text={by} />
    </>
  );
}
