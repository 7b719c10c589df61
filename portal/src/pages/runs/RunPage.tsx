import { Link, useParams } from "react-router";
import { api, Problem } from "../../api/client";
import { Status } from "../../ui/Badge";
import { filePartsOf, Files, MadeFiles } from "../../ui/Files";
import { Page } from "../../ui/Page";
import { Loaded, Notice } from "../../ui/states";
import { When } from "../../ui/time";
import { Visible } from "../../ui/Visible";
import { evaluationPage } from "../scores/format";
import { Calls } from "./Calls";
import { ConnectRequests } from "./ConnectRequests";
import { Controls } from "./Controls";
import { dollars, Figure, formatElapsed, requestOf, whole, type Run } from "./figures";
import { Timeline } from "./Timeline";
import { Tree } from "./Tree";

const REFRESH_MS = 2000;

export function RunPage() {
  const { id = "" } = useParams();
  const path = { params: { path: { id } } };
  const goesOn = (error: unknown, isLive: boolean) => (error instanceof Problem ? error.isTransient : isLive) && REFRESH_MS;
  const query = api.useQuery("get", "/api/runs/{id}", path, {
    refetchInterval: ({ state }) => goesOn(state.error, !state.data?.finishedAt),
  });
  const trace = api.useQuery("get", "/api/runs/{id}/trace", path, {
    refetchInterval: ({ state }) => goesOn(state.error, !state.data?.spans[0]?.endedAt),
  });
  const run = query.data;
  const about = run && (
    <>
      <Status of={run.status} /> Started <When at={run.createdAt} />
      {!run.contentWithheld && (
        <>
          {" "}
          for <Visible text={run.userId} />
        </>
      )}
      {run.scheduleId && (
        <>
          , by the schedule <Link to={`/admin/schedules/${encodeURIComponent(run.scheduleId)}`}>{run.scheduleId}</Link>
        </>
      )}
      {!!run.handedTo?.length && `, handed to ${run.handedTo.join(", then to ")}`}
      {run.parentRunId && (!run.contentWithheld || run.step) && (
        <>
          , by <Link to={`/runs/${run.parentRunId}`}>a run of {run.step ? run.agentId : (run.chain.at(-2) ?? run.agentId)}</Link>
        </>
      )}
    </>
  );
  return (
    <Page title={run ? `${run.step ? `Step ${run.step}` : "Run"} of ${run.agentId}` : "Run"} about={about} actions={run && <Controls key={id} run={run} />}>
      <Loaded query={query}>
        {(run) => (
          <>
            {run.error && (
              <Notice tone={run.status === "failed" ? "bad" : "plain"}>
                {run.error.message} <code>{run.error.code}</code>
              </Notice>
            )}
            {run.retryOf && (
              <Notice>
                This is a retry. What was done before it is in <Link to={`/runs/${run.retryOf}`}>the earlier run</Link>.
              </Notice>
            )}
            {run.retriedAs && (
              <Notice>
                Its work went on in <Link to={`/runs/${run.retriedAs}`}>a retry</Link>.
              </Notice>
            )}
            {run.contentWithheld && (
              <Notice>You see this run because its agent is yours. Who started it, what was said, and its calls' arguments and results are withheld.</Notice>
            )}
            {run.evaluationId && (
              <Notice>
                This is a case of <Link to={evaluationPage(run.evaluationId)}>an evaluation</Link>. The gateway performs no write for it, and asks no person.
              </Notice>
            )}
            {run.cancelRequested && !run.finishedAt && <Notice>It is being cancelled, and ends once its calls have settled.</Notice>}
            {run.waitingForAgent && (
              <Notice>
                It has been waiting for its agent since <When at={run.waitingForAgent.since} />. {run.waitingForAgent.cause}
              </Notice>
            )}
            {run.status === "awaiting_input" && <ConnectRequests runId={run.id} />}
            <Totals run={run} now={query.dataUpdatedAt} />
            {run.protocol === "call" && !trace.data?.spans.some(({ runId }) => runId !== run.id) ? (
              <Exchange run={run} />
            ) : (
              <div className="run-panels">
                <Exchange run={run} />
                {trace.data && <Tree spans={trace.data.spans} onlyOwn={run.contentWithheld} />}
              </div>
            )}
            <Calls key={`calls of ${id}`} run={run} refreshMs={REFRESH_MS} />
            <Loaded query={trace}>{(found) => <Timeline key={id} rootId={run.rootRunId} trace={found} now={trace.dataUpdatedAt} />}</Loaded>
            <p className="muted run-ids">
              Run <code>{run.id}</code> · trace <code>{run.traceId}</code> · version {run.agentVersion} of the agent
            </p>
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Totals({ run: { usage, usageByModel, createdAt, finishedAt }, now }: { run: Run; now: number }) {
  const costs = usageByModel.map(({ model, costUsd }) => `${model ?? "No model named"}: ${costUsd == null ? "no price" : dollars(costUsd)}`);
  return (
    <dl className="card figures">
      <Figure label={finishedAt ? "Took" : "So far"} note="Waits included">
        {formatElapsed(createdAt, finishedAt, now)}
      </Figure>
      <Figure label="Tokens" note={`${whole(usage.inputTokens)} in, ${whole(usage.outputTokens)} out`}>
        {whole(usage.totalTokens)}
      </Figure>
      <Figure label="Cost" note={<Visible text={costs.join(", ") || "No tokens were reported"} />}>
        {dollars(usage.costUsd)}
      </Figure>
    </dl>
  );
}

function Exchange({ run }: { run: Run }) {
  const said = run.protocol === "call" && !run.output ? { Call: requestOf(run) } : { Request: requestOf(run), Reply: run.output };
  return (
    <section className="card stack">
      {Object.entries(said).map(([title, text]) => (
        <div key={title} className="stack tight">
          <h2>{title}</h2>
          {text ? (
            <p className="run-text" tabIndex={0}>
              <bdi>{text}</bdi>
            </p>
          ) : (
            <p className="muted">{run.contentWithheld ? "Withheld." : run.erased ? "Erased." : run.finishedAt || title === "Request" ? "None." : "None yet."}</p>
          )}
          {title === "Request" && <Files parts={filePartsOf(run.input)} label="Attached files" />}
        </div>
      ))}
      {!run.contentWithheld && <RunFiles key={`${run.id} ${run.finishedAt}`} run={run} />}
    </section>
  );
}

/** Its key changes when the run ends, so that the last files are read. */
function RunFiles({ run }: { run: Run }) {
  const shared = { runId: run.id, isTitled: true, refreshMs: run.finishedAt ? undefined : REFRESH_MS };
  return (
    <>
      <MadeFiles {...shared} purpose="output" label="Files of the reply" />
      <MadeFiles {...shared} purpose="tool_result" label="Files from tools" />
    </>
  );
}
