import { Ban, Play } from "lucide-react";
import { Link, useLocation, useParams } from "react-router";
import { api, client } from "../../api/client";
import { whileLive } from "../../api/queries";
import { Confirm } from "../../ui/Confirm";
import { Page } from "../../ui/Page";
import { Loaded, Notice } from "../../ui/states";
import { When } from "../../ui/time";
import { Visible } from "../../ui/Visible";
import { Warnings } from "../configure/resource/Editor";
import { agentPage, useMayControl } from "../versions/agent";
import { Differences } from "../versions/Differences";
import { Stages } from "./Stages";
import { currentStage, ReleaseStatus, stageName, type Release } from "./format";

export function ReleasePage() {
  const { id = "" } = useParams();
  const query = api.useQuery("get", "/api/releases/{id}", { params: { path: { id } } }, { refetchInterval: whileLive });
  const it = query.data;
  const begun = useLocation().state as { warnings?: string[] } | null;
  const about = it && (
    <>
      <ReleaseStatus of={it} /> Version {it.version} of <Link to={agentPage(it.agentId)}>{it.agentId}</Link>, in place of version {it.fromVersion}. Started{" "}
      <When at={it.createdAt} /> by <Visible text={it.ownerId} />
    </>
  );
  return (
    <Page title={it ? `Release of ${it.agentId}` : "Release"} about={about} actions={it && !it.finishedAt && <Controls release={it} />}>
      <Loaded query={query}>
        {(release) => (
          <>
            <Warnings of={begun?.warnings} />
            <ReleaseState release={release} />
            <Stages release={release} now={query.dataUpdatedAt} />
            <Differences agentId={release.agentId} from={release.fromVersion} to={release.version} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function ReleaseState({ release }: { release: Release }) {
  const stage = currentStage(release)?.name;
  const name = stageName(stage ?? "").toLowerCase();
  switch (release.status) {
    case "halted":
      return (
        <Notice tone="warn">
          The {name} failed, and the release waits until it is resumed or cancelled. {stage === "canary" && "The canary still gets its share of sessions."}
        </Notice>
      );
    case "failed":
      return <Notice tone="bad">Version {release.version} was stopped at the {name}, and did not go live.</Notice>;
    case "rolled_back":
      if (release.stages.at(-1)?.status === "passed") return <Notice tone="warn">Version {release.version} was live, and has been rolled back.</Notice>;
      return <Notice tone="warn">Version {release.version} had some traffic as a canary, and gets no more.</Notice>;
    default:
      return null;
  }
}

function Controls({ release }: { release: Release }) {
  const path = { params: { path: { id: release.id } } };
  if (!useMayControl(release.agentId)) return null;
  return (
    <>
      {release.status === "halted" && (
        <Confirm kind="plain" label={<><Play aria-hidden /> Resume</>} question="Resume despite the failure?" verb="Resume the release" act={() => client.POST("/api/releases/{id}/resume", path)}>
          <p>
            The {stageName(currentStage(release)?.name ?? "stage").toLowerCase()} is overridden, and not tried again. Version {release.version} goes live unless a
            later stage stops it.
          </p>
        </Confirm>
      )}
      <Confirm label={<><Ban aria-hidden /> Cancel</>} question="Cancel this release?" verb="Cancel the release" act={() => client.POST("/api/releases/{id}/cancel", path)}>
        <p>Version {release.version} does not go live, and a canary loses its traffic. Runs that have begun keep their version.</p>
      </Confirm>
    </>
  );
}
