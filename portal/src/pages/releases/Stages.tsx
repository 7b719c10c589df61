import { Link } from "react-router";
import { api } from "../../api/client";
import { whileLive } from "../../api/queries";
import { Badge, Status } from "../../ui/Badge";
import { lasted } from "../runs/figures";
import { Tally } from "../scores/Tally";
import { comparisonPage, evaluationPage } from "../scores/words";
import { Detail, STAGE_ICONS, stageName, type Release, type Stage } from "./words";

export function Stages({ release, now }: { release: Release; now: number }) {
  return (
    <ol className="card flush stages" aria-label="Stages">
      {release.stages.map((stage) => {
        const { name, status = "pending", detail, runId, startedAt, finishedAt } = stage;
        // A release that has ended leaves its stages as they stood.
        const isLeft = release.finishedAt !== null && (status === "pending" || status === "running");
        const Icon = STAGE_ICONS[isLeft ? "skipped" : status];
        return (
          <li key={name} className={isLeft ? "skipped" : status}>
            <Icon aria-hidden />
            <div className="stack tight">
              <div className="row">
                <h2>{stageName(name)}</h2>
                {isLeft || status === "pending" ? <Badge>{status === "running" ? "stopped" : isLeft ? "not reached" : "to come"}</Badge> : <Status of={status} />}
                {startedAt && status !== "skipped" && <small className="muted">{lasted(startedAt, finishedAt ?? release.finishedAt, now)}</small>}
              </div>
              {detail && !isLeft && (
                <p>
                  <Detail text={detail} />
                </p>
              )}
              <Evidence stage={stage} />
              {runId && <Request runId={runId} isOpen={status === "running" && !isLeft} />}
            </div>
          </li>
        );
      })}
    </ol>
  );
}

function Evidence({ stage: { name, evaluationIds: [first, second] = [] } }: { stage: Stage }) {
  if (!first) return null;
  if (second) return <Link to={comparisonPage(first, second)}>Compare the two versions</Link>;
  return name === "contract_check" ? <Link to={evaluationPage(first)}>See its answer</Link> : <Progress id={first} />;
}

function Progress({ id }: { id: string }) {
  const { data } = api.useQuery("get", "/api/evaluations/{id}", { params: { path: { id } } }, { refetchInterval: whileLive });
  return data && <Tally of={data} />;
}

function Request({ runId, isOpen }: { runId: string; isOpen: boolean }) {
  // The surface is made a moment after its run.
  const { data } = api.useQuery(
    "get",
    "/api/surfaces",
    { params: { query: { runId } } },
    { refetchInterval: ({ state }) => isOpen && !state.data?.items.length && 1000 },
  );
  const surface = data?.items.at(-1);
  return surface && <Link to={`/surfaces/${surface.id}`}>{isOpen ? "Open the request" : "See the request"}</Link>;
}
