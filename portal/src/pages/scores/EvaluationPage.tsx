import { Ban } from "lucide-react";
import { useEffect, useState } from "react";
import { Link, useNavigate, useParams } from "react-router";
import { api, client, type Schemas } from "../../api/client";
import { useList, whileLive } from "../../api/queries";
import { Badge, Status } from "../../ui/Badge";
import { Confirm } from "../../ui/Confirm";
import { Page } from "../../ui/Page";
import { Loaded, Notice } from "../../ui/states";
import { Paged } from "../../ui/Table";
import { When } from "../../ui/time";
import { Visible } from "../../ui/Visible";
import { Check } from "../configure/resource/Fields";
import { Part } from "../configure/resource/Part";
import { Figure, formatElapsed, whole } from "../runs/figures";
import { agentPage, useMayControl } from "../versions/agent";
import { Reply, MessageText } from "./Reply";
import { Bar } from "./Tally";
import { asText, comparisonPage, DatasetOf, percent, type Evaluation } from "./format";

export function EvaluationPage() {
  const { id = "" } = useParams();
  const query = api.useQuery("get", "/api/evaluations/{id}", { params: { path: { id } } }, { refetchInterval: whileLive });
  const it = query.data;
  const about = it && (
    <>
      <Status of={it.status} /> <Link to={agentPage(it.agentId)}>Version {it.agentVersion}</Link> on <DatasetOf evaluation={it} />, started{" "}
      <When at={it.createdAt} /> by {it.releaseId ? <Link to={`/admin/releases/${it.releaseId}`}>a release</Link> : <Visible text={it.ownerId} />}
    </>
  );
  const actions = it && (it.status === "running" ? <Cancel evaluation={it} /> : it.status === "completed" && it.datasetId && <CompareWith evaluation={it} />);
  return (
    <Page title={it ? `Evaluation of ${it.agentId}` : "Evaluation"} about={about} actions={actions}>
      <Loaded query={query}>
        {(evaluation) => (
          <>
            <Totals evaluation={evaluation} now={query.dataUpdatedAt} />
            {evaluation.isBaseline && <Notice>A release ran this version to compare its own with it. This is not the version’s score.</Notice>}
            {!evaluation.liveReads && evaluation.datasetId && <Notice>No tool runs for real here, not even one that only reads.</Notice>}
            <Cases key={id} evaluation={evaluation} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Totals({ evaluation, now }: { evaluation: Evaluation; now: number }) {
  const { status, passed, failed, total, passRate, createdAt, finishedAt } = evaluation;
  return (
    <section className="card stack" aria-label="Totals">
      <dl className="figures">
        {status === "completed" ? <Figure label="Pass rate">{percent(passRate)}</Figure> : <Figure label="Scored">{`${whole(passed + failed)} of ${whole(total)}`}</Figure>}
        <Figure label="Passed">{whole(passed)}</Figure>
        <Figure label="Failed">{whole(failed)}</Figure>
        <Figure label={finishedAt ? "Took" : "So far"}>{formatElapsed(createdAt, finishedAt, now)}</Figure>
      </dl>
      <Bar of={evaluation} />
    </section>
  );
}

function Cancel({ evaluation: { id, agentId, releaseId } }: { evaluation: Evaluation }) {
  const cancel = () => client.POST("/api/evaluations/{id}/cancel", { params: { path: { id } } });
  return (
    useMayControl(agentId) && (
      <Confirm label={<><Ban aria-hidden /> Cancel</>} question="Cancel this evaluation?" verb="Cancel the evaluation" act={cancel}>
        <p>Its runs end, and the scores so far stay. {releaseId && "The stage of its release fails."}</p>
      </Confirm>
    )
  );
}

function CompareWith({ evaluation: { id, agentId, datasetId, agentVersion, createdAt } }: { evaluation: Evaluation }) {
  const navigate = useNavigate();
  const others = useList<Evaluation>("/api/evaluations", { agentId, datasetId, status: "completed" }).items.filter((each) => each.id !== id);
  if (!others.length) return null;
  const isEarlier = (other: Evaluation) => (other.agentVersion === agentVersion ? other.createdAt < createdAt : other.agentVersion < agentVersion);
  return (
    <select aria-label="Compare with" value="" onChange={({ target }) => void navigate(target.value)}>
      <option value="">Compare with…</option>
      {others.map((other) => (
        <option key={other.id} value={isEarlier(other) ? comparisonPage(other.id, id) : comparisonPage(id, other.id)}>
          Version {other.agentVersion}{other.isBaseline && " (behaviour check)"}: {percent(other.passRate)}, {new Date(other.createdAt).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" })}
        </option>
      ))}
    </select>
  );
}

function Cases({ evaluation: { id, status, passed, failed } }: { evaluation: Evaluation }) {
  const [onlyFailed, setOnlyFailed] = useState(false);
  const list = useList<Schemas["CaseView"]>(`/api/evaluations/${id}/cases`);
  const { refetch, hasNextPage, isFetching, isError, fetchNextPage } = list.query;
  // The cases change only when the totals do.
  useEffect(() => void refetch(), [refetch, status, passed, failed]);
  const items = list.items.filter((each) => !onlyFailed || each.passed === false);
  // The server cannot filter, so fetch pages until every failure is loaded.
  const lacksFailures = onlyFailed && items.length < failed && hasNextPage && !isFetching && !isError;
  useEffect(() => void (lacksFailures && fetchNextPage()), [lacksFailures, fetchNextPage]);
  return (
    <Part title="Cases" action={failed > 0 && <Check label="Only those that failed" checked={onlyFailed} onChange={setOnlyFailed} />}>
      <Paged list={{ ...list, items }} empty={<p className="muted">None so far.</p>}>
        {(cases) => (
          <ul className="card flush cases">
            {cases.map((each) => (
              <li key={each.id} className="case sides">
                <div className="stack tight">
                  <h3>
                    Case <Visible text={each.id} /> {each.passed === null ? status === "running" && <Badge>waiting</Badge> : <Status of={each.passed ? "passed" : "failed"} />}
                  </h3>
                  <MessageText text={asText(each.input)} />
                </div>
                <div className="reply">
                  <Reply of={each} />
                </div>
              </li>
            ))}
          </ul>
        )}
      </Paged>
    </Part>
  );
}
