import type { Schemas } from "../../api/client";

export type Span = Schemas["Span"];

export const attribute = (span: Span, name: string) => String(span.attributes[name] ?? "");
export const agentOf = (span: Span) => attribute(span, "gen_ai.agent.id");
export const stepOf = (span: Span) => attribute(span, "orchestrator.step");

/** Drops a flow's transitions between steps, which are segments that call no model. */
export function withoutBookkeeping(spans: Span[]): Span[] {
  const flows = new Set(spans.filter((span) => attribute(span, "orchestrator.protocol") === "manifest").map(({ runId }) => runId));
  return spans.filter(({ kind, runId, usage, error, endedAt }) => kind !== "segment" || !flows.has(runId) || usage || error || !endedAt);
}

/** Pairs each span with the number of its ancestors that match `count`. Spans are depth first. */
export function withDepths(spans: Span[], count: (span: Span) => boolean): { span: Span; depth: number }[] {
  const beneath = new Map<string | null, number>();
  return spans.map((span) => {
    const depth = beneath.get(span.parentSpanId) ?? 0;
    beneath.set(span.spanId, depth + Number(count(span)));
    return { span, depth };
  });
}
