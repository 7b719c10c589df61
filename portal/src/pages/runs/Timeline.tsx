import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Bot, Hourglass, MessageSquareText, Wrench } from "lucide-react";
import { useState, type ReactNode } from "react";
import { Link } from "react-router";
import { client, type Schemas } from "../../api/client";
import { useMe } from "../../shell/me";
import { Badge, Status } from "../../ui/Badge";
import { Button } from "../../ui/Button";
import { Notice } from "../../ui/states";
import { Visible } from "../../ui/Visible";
import { formatElapsed, whole } from "./figures";
import { agentOf, attribute, stepOf, withDepths, withoutBookkeeping, type Span } from "./spans";

const ROWS_AT_ONCE = 200;
const ICONS = { run: Bot, segment: MessageSquareText, tool: Wrench, wait: Hourglass };
const VERDICTS: Record<string, string> = { allow: "Allowed", ask: "Sent for approval", deny: "Refused" };
const WAITS: Record<string, string> = {
  tool_approval: "Approval",
  outcome_unknown: "Did it take effect?",
  agent: "The agent's question",
  elicitation: "The tool's question",
  client_tool: "The client's tool",
};

export function Timeline({ rootId, trace, now }: { rootId: string; trace: Schemas["Trace"]; now: number }) {
  const [most, setMost] = useState(ROWS_AT_ONCE);
  const reasons = useReasons(rootId, trace.spans);
  const [top] = trace.spans;
  if (!top) return null;
  const start = Date.parse(top.startedAt);
  const length = Math.max(1, (top.endedAt ? Date.parse(top.endedAt) : now) - start);
  const percent = (at: string | null) => (at ? Math.min(100, (100 * (Date.parse(at) - start)) / length) : 100);
  const rows = withDepths(withoutBookkeeping(trace.spans), () => true);
  return (
    <section className="card flush">
      <h2 className="timeline-title">Timeline</h2>
      <ol className="timeline" aria-label="Timeline">
        {rows.slice(0, most).map(({ span, depth }) => {
          const Icon = ICONS[span.kind];
          const [title, note] = wordsFor(span);
          const reason = reasons.get(attribute(span, "orchestrator.call.id"));
          const [from, to] = [percent(span.startedAt), percent(span.endedAt)];
          return (
            <li key={span.spanId} className={`${span.kind} ${span.error ? "failed" : span.endedAt ? "" : "open"}`}>
              <div className="what" style={{ paddingLeft: `${Math.min(depth, 8) * 0.75}rem` }}>
                <Icon aria-hidden />
                <div>
                  {title} {note && <small>{note}</small>}
                  {reason && (
                    <p>
                      <Visible text={reason} />
                    </p>
                  )}
                </div>
              </div>
              <Outcome span={span} />
              <div className="track" title={`Began ${new Date(span.startedAt).toLocaleString()}`}>
                <span style={{ left: `${from}%`, width: `${to - from}%` }} />
              </div>
              <span className="took">{formatElapsed(span.startedAt, span.endedAt, now)}</span>
            </li>
          );
        })}
      </ol>
      {rows.length > most ? (
        <Button kind="quiet" className="timeline-more" onClick={() => setMost(most + ROWS_AT_ONCE)}>
          Show more ({whole(rows.length - most)} left)
        </Button>
      ) : (
        trace.truncated && <Notice>Later steps are left out. The audit trail has every call.</Notice>
      )}
    </section>
  );
}

function Outcome({ span: { kind, status, error, decision } }: { span: Span }) {
  if (error && error !== "cancelled") return <Badge tone="bad">{error.replaceAll("_", " ")}</Badge>;
  if (status === "waiting" || status === "in_doubt") return <Badge tone="warn">{status.replace("_", " ")}</Badge>;
  return <Status of={error ?? (kind === "wait" ? decision : null) ?? status} />;
}

/** Returns why calls were stopped, by call id. Only users who may read the audit trail get this. */
function useReasons(runId: string, spans: Span[]): Map<string, string> {
  const me = useMe();
  const stopped = spans.filter(({ decision }) => decision === "deny" || decision === "ask");
  const query = useQuery({
    queryKey: ["reasons", runId, stopped.map(({ decision }) => decision).join()],
    enabled: me.has("auditor") && stopped.length > 0,
    placeholderData: keepPreviousData,
    queryFn: async ({ signal }) => {
      const reasons = new Map<string, string>();
      let cursor: string | undefined;
      do {
        const query = { runId, type: "tool:decision", limit: 1000, cursor } as const;
        const page = (await client.GET("/api/audit", { params: { query }, signal })).data;
        for (const { data } of page?.items ?? []) {
          if (typeof data.reason === "string") reasons.set(String(data.callId), data.reason);
        }
        cursor = page?.nextCursor ?? undefined;
      } while (cursor);
      return reasons;
    },
  });
  return query.data ?? new Map<string, string>();
}

function wordsFor(span: Span): [ReactNode, ReactNode] {
  switch (span.kind) {
    case "run":
      return [<strong>{stepOf(span) || agentOf(span)}</strong>, null];
    case "segment": {
      const facts = [span.usage && `${whole(span.usage.totalTokens)} tokens`, attribute(span, "gen_ai.response.model")];
      return [`Step ${attribute(span, "orchestrator.segment")}`, facts.filter(Boolean).join(" · ")];
    }
    case "tool": {
      const attempts = Number(attribute(span, "orchestrator.attempts"));
      const facts = [VERDICTS[span.decision ?? ""], attempts > 1 && `${attempts} attempts`];
      const name = <Visible text={attribute(span, "gen_ai.tool.name")} />;
      return [<code>{name}</code>, facts.filter(Boolean).join(" · ")];
    }
    case "wait": {
      const kind = attribute(span, "orchestrator.surface.kind");
      const label = WAITS[kind] ?? kind;
      const id = attribute(span, "orchestrator.surface.id");
      return [kind === "client_tool" || !id ? label : <Link to={`/surfaces/${id}`}>{label}</Link>, null];
    }
  }
}
