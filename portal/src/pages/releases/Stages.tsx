import { Link } from "react-router";
import { api } from "../../api/client";
import { whileLive } from "../../api/queries";
import { Badge, Status } from "../../ui/Badge";
import { duration } from "../../ui/time";
import { Tally } from "../scores/Tally";
import { comparisonPage, evaluationPage } from "../scores/format";
import { Detail, STAGE_ICONS, stageName, type Release, type Stage } from "./format";

export function Stages({ release, now }: { release: Release; now: number }) {
  return (
    <ol className="card flush stages" aria-label="Stages">
      {release.stages.map((stage) => {
        const { name, status = "pending", detail, runId, startedAt, finishedAt } = stage;
        const isLeft = release.finishedAt !== null && status === "pending";
        const end = finishedAt ?? release.finishedAt;
        const seconds = startedAt ? ((end ? Date.parse(end) : now) - Date.parse(startedAt)) / 1000 : 0;
        const Icon = STAGE_ICONS[isLeft ? "skipped" : status];
        return (
          <li key={name} className={isLeft ? "skipped" : status}>
            <Icon aria-hidden />
            <div className="stack tight">
              <div className="row">
                <h2>{stageName(name)}</h2>
                {status === "pending" ? <Badge>{isLeft ? "not reached" : "to come"}</Badge> : <Status of={runId && status === "running" ? "awaiting_input" : status} />}
                {seconds >= 1 && <small className="muted">{duration(seconds)}</small>}
              </div>
              {detail && (
                <p>
                  <Detail text={detail} />
                </p>
              )}
              <Evidence stage={stage} />
              {runId && <Request runId={runId} isOpen={status === "running"} />}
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
  return data && <Tally of={data} label="See the cases" />;
}

function Request({ runId, isOpen }: { runId: string; isOpen: boolean }) {
  // Poll, because the surface is created a moment after its run.
  const { data } = api.useQuery(
    "get",
    "/api/surfaces",
    { params: { query: { runId } } },
    { refetchInterval: ({ state }) => isOpen && !state.data?.items.length && 1000 },
  );
  const surface = data?.items.at(-1);
  return surface && <Link to={`/surfaces/${surface.id}`}>{isOpen ? "Open the request" : "See the request"}</Link>;
}
