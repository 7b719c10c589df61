import { useInfiniteQuery } from "@tanstack/react-query";
import { useEffect } from "react";
import { Link } from "react-router";
import { client, type Schemas } from "../../api/client";
import { Badge } from "../../ui/Badge";
import { Button } from "../../ui/Button";
import { Failure, Loaded } from "../../ui/states";
import { Visible } from "../../ui/Visible";
import { formatElapsed, whole, type Run } from "./figures";

type Call = Schemas["RunCall"];
type Piece = Schemas["ContentPiece"];

const CALLS_AT_ONCE = 25;
const NO_RESULT_YET: Record<string, string> = {
  screening: "Withheld until guardrails, or a reviewer, have checked it.",
  waiting: "None yet. It waits for a person.",
  in_doubt: "The result was lost. A person is asked whether the call took effect.",
};

export function Calls({ run, refreshMs }: { run: Run; refreshMs: number }) {
  const query = useInfiniteQuery({
    queryKey: ["calls", run.id],
    initialPageParam: undefined as string | undefined,
    queryFn: async ({ pageParam: cursor, signal }) => {
      const params = { path: { id: run.id }, query: { limit: CALLS_AT_ONCE, cursor } };
      return (await client.GET("/api/runs/{id}/calls", { params, signal })).data;
    },
    getNextPageParam: (page) => page?.nextCursor,
    ...(!run.finishedAt && { refetchInterval: refreshMs }),
  });
  // Polling stops when the run ends, which may be before the last results were read.
  const { refetch } = query;
  useEffect(() => void refetch(), [refetch, run.finishedAt]);
  return (
    <section className="card flush" aria-label="Tool calls">
      <h2 className="timeline-title">Tool calls</h2>
      <Loaded query={query}>
        {({ pages }) => {
          const calls = pages.flatMap((page) => page?.items ?? []);
          const erased = pages[0]?.erasedRuns ?? 0;
          return (
            <>
              {erased > 0 && <p className="muted calls-note">The calls of {erased === 1 ? "one run" : `${whole(erased)} runs`} were erased.</p>}
              {!erased && !calls.length && <p className="muted calls-note">{run.finishedAt ? "It called no tool." : "None yet."}</p>}
              <ol className="run-calls">
                {calls.map((call) => (
                  <Row key={call.id} call={call} run={run} now={query.dataUpdatedAt} />
                ))}
              </ol>
            </>
          );
        }}
      </Loaded>
      {query.hasNextPage && (
        <Button kind="quiet" className="timeline-more" disabled={query.isFetchingNextPage} onClick={() => void query.fetchNextPage()}>
          Show more calls
        </Button>
      )}
    </section>
  );
}

function Row({ call, run, now }: { call: Call; run: Run; now: number }) {
  const editor = call.editedBy ?? "an approver";
  const state = call.error ?? (call.settledAt ? "succeeded" : call.status);
  return (
    <li className="stack tight">
      <div className="row">
        <code>
          <Visible text={call.tool} />
        </code>
        <Badge tone={call.error ? "bad" : call.settledAt ? "good" : "warn"}>{state.replaceAll("_", " ")}</Badge>
        {call.edited && <Badge tone="accent">edited</Badge>}
        <small className="muted">
          {call.runId !== run.id && <Link to={`/runs/${call.runId}`}>by {call.agentId}</Link>} {formatElapsed(call.createdAt, call.settledAt, now)}
        </small>
      </div>
      {!run.contentWithheld && (
        <div className="call-contents">
          {call.declaredArguments && <Content title="As the agent wrote them" call={call} of="declaredArguments" first={call.declaredArguments} />}
          {call.arguments && <Content title={call.edited ? `Arguments, as edited by ${editor}` : "Arguments"} call={call} of="arguments" first={call.arguments} />}
          {call.result ? (
            <Content title={call.error ? "Error" : "Result"} call={call} of="result" first={call.result} />
          ) : (
            <div>
              <h3>Result</h3>
              <p className="muted">{NO_RESULT_YET[call.status] ?? "None yet."}</p>
            </div>
          )}
        </div>
      )}
    </li>
  );
}

function Content({ title, call, of, first }: { title: string; call: Call; of: "arguments" | "declaredArguments" | "result"; first: Piece }) {
  const rest = useInfiniteQuery({
    queryKey: ["call content", call.id, of, call.editedBy],
    enabled: false,
    initialPageParam: 0,
    queryFn: async ({ pageParam: offset, signal }) => {
      const params = { path: { id: call.runId, call_id: call.id }, query: { of, offset } };
      return (await client.GET("/api/runs/{id}/calls/{call_id}/content", { params, signal })).data;
    },
    getNextPageParam: (piece) => piece?.nextOffset,
  });
  const pieces = (first.nextOffset != null && rest.data?.pages) || [first];
  const text = pieces.map((piece) => piece?.text).join("");
  const hasMore = pieces.at(-1)?.nextOffset != null;
  return (
    <div>
      <h3>{title}</h3>
      {text ? (
        <pre tabIndex={0}>
          <Visible text={text} />
        </pre>
      ) : (
        <p className="muted">{hasMore ? "This is large." : "Empty."}</p>
      )}
      <Failure error={rest.error} />
      {hasMore && (
        <Button disabled={rest.isFetching} onClick={() => void rest.fetchNextPage()}>
          {text ? "Show the next part" : "Show it"}
        </Button>
      )}
    </div>
  );
}
