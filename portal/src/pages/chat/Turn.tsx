import { Brain, ChevronRight, Network, Wrench } from "lucide-react";
import { memo } from "react";
import { Link } from "react-router";
import { api, type Schemas } from "../../api/client";
import { Status } from "../../ui/Badge";
import { filePartsOf, Files, MadeFiles } from "../../ui/Files";
import { Markdown } from "../../ui/Markdown";
import { Failure, Notice } from "../../ui/states";
import { When } from "../../ui/time";
import { Visible } from "../../ui/Visible";
import { BRIEFING } from "../inbox/answering";
import { SurfaceCard } from "../inbox/SurfaceCard";
import { useParts } from "./useParts";
import { handoffOf, textOf, type Call, type Part } from "./parts";

type Run = Schemas["RunView"];

const STATUS_TEXT: Partial<Record<Run["status"], string>> = {
  queued: "Queued behind your last message",
  running: "Working…",
  awaiting_input: "Waiting for an answer",
  paused: "Paused",
  cancelled: "Stopped",
};

// The reply of an agent that makes images. The images themselves are shown.
const ONLY_ARTIFACTS = /^\{"artifacts":\[(\{"artifactId":"[\da-f-]{36}"(,"(mediaType|sizeBytes|expiresAt)":[^,{}]+)*\},?)+\]\}$/;

/**
 * Returns the run's status, using its surface, which shows a wait before the run list refreshes.
 */
function useStatus({ status }: Run, parts: Part[]): Run["status"] {
  const id = parts.filter(({ kind }) => kind === "surface").at(-1)?.id ?? "";
  const { data } = api.useQuery("get", BRIEFING, { params: { path: { id } } }, { enabled: false });
  return status === "running" && data?.surface.status === "pending" ? "awaiting_input" : status;
}

/** Shows one run: the user's message and everything that followed from it. */
export function Turn({ run }: { run: Run }) {
  const { parts: all, isWhole, error } = useParts(run);
  // Only manifests have readable phases. Other agents report their frameworks' node names.
  const parts = all.filter(({ kind }) => kind !== "phase" || run.protocol === "manifest");
  const status = useStatus(run, parts);
  const isLive = !run.finishedAt;
  const isSilent = isWhole && run.status === "completed" && !parts.length && !run.erased;
  const statusText = isLive && run.cancelRequested ? "Stopping once its calls have settled…" : STATUS_TEXT[status];
  return (
    <div className="turn" aria-busy={status === "running"}>
      {run.retryOf ? (
        <p className="phase">Retried</p>
      ) : (
        <>
          <p className={run.erased || textOf(run.input) ? "said" : "unseen"}>
            <span className="unseen">{run.userId}: </span>
            {run.erased ? <em>Erased</em> : textOf(run.input)}
          </p>
          <div className="sent">
            <Files parts={filePartsOf(run.input)} label="Attached files" />
          </div>
        </>
      )}
      {parts.map((part, n) => (
        <PartView key={part.kind === "surface" ? part.id : n} part={part} isLive={isLive} />
      ))}
      {!isLive && <MadeFiles runId={run.id} purpose="output" label="Files of the reply" />}
      {isSilent && <p className="muted">The agent finished without a reply.</p>}
      {run.waitingForAgent && <Notice>Waiting for the agent to come back. {run.waitingForAgent.cause}</Notice>}
      {run.error && <Notice tone="bad">{run.error.message}</Notice>}
      <Failure error={error} />
      <footer className="row muted">
        {statusText && <span className={`standing ${status}`}>{statusText}</span>}
        {run.status === "completed" && !!run.handedTo?.length && <span>Answered by {run.handedTo.at(-1)}</span>}
        {run.finishedAt && <When at={run.finishedAt} />}
        <Link to={`/runs/${run.id}`}>View run</Link>
      </footer>
    </div>
  );
}

const PartView = memo(function Shown({ part, isLive }: { part: Part; isLive: boolean }) {
  if (part.kind === "surface") return <SurfaceCard id={part.id} />;
  if (part.kind === "call") {
    return (
      <>
        <CallStep call={part} isLive={isLive} />
        <Files parts={part.files ?? []} label="Files from the tool" />
      </>
    );
  }
  if (part.kind === "phase") {
    return (
      <p className="phase">
        <Visible text={part.isEnd ? `End of ${part.id}` : part.id} />
      </p>
    );
  }
  if (part.kind === "text" && ONLY_ARTIFACTS.test(part.text)) return null;
  // A structured result is JSON, whose characters Markdown would read as formatting.
  if (part.kind === "text") return /^\[?\s*\{\s*".*\}\s*\]?$/s.test(part.text.trim()) ? <pre>{part.text}</pre> : <Markdown text={part.text} />;
  return (
    <details className="step">
      <summary>
        <Brain aria-hidden />
        <span>Reasoning</span>
        <ChevronRight aria-hidden />
      </summary>
      <Markdown text={part.text} />
    </details>
  );
});

function outcomeOf({ result, error }: Call, isLive: boolean): string {
  if (error) return /^(denied|rejected|expired|blocked|cancelled|outcome_unknown):/.exec(error)?.[1] ?? "failed";
  if (result !== undefined) return "succeeded";
  return isLive ? "pending" : "no_result";
}

function CallStep({ call, isLive }: { call: Call; isLive: boolean }) {
  const taker = handoffOf(call);
  const label = taker ? `Handoff to ${taker}` : call.delegate ? `Asked ${call.delegate}` : call.name;
  return (
    <details className="step">
      <summary>
        {(taker ?? call.delegate) ? <Network aria-hidden /> : <Wrench aria-hidden />}
        <span>
          <Visible text={label} />
        </span>
        <Status of={outcomeOf(call, isLive)} />
        <ChevronRight aria-hidden />
      </summary>
      <dl className="stack tight">
        <dt>The agent asked with</dt>
        <dd>
          <pre tabIndex={0}>
            <Visible text={call.arguments} />
          </pre>
        </dd>
        {call.result !== undefined && (
          <>
            <dt>{call.error ? "Error" : "Result"}</dt>
            <dd>
              <pre tabIndex={0}>{call.error ?? (call.result === "" && call.files?.length ? "The files below." : call.result)}</pre>
            </dd>
          </>
        )}
      </dl>
    </details>
  );
}
