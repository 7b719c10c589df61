import type { Schemas } from "../../api/client";

export type Span = Schemas["Span"];

export const attribute = (span: Span, name: string) => String(span.attributes[name] ?? "");
export const agentOf = (span: Span) => attribute(span, "gen_ai.agent.id");
export const stepOf = (span: Span) => attribute(span, "orchestrator.step");

/** A flow's moves from one step to the next are segments too, in which no model is asked. */
export function withoutBookkeeping(spans: Span[]): Span[] {
  const flows = new Set(spans.filter((span) => attribute(span, "orchestrator.protocol") === "manifest").map(({ runId }) => runId));
  return spans.filter(({ kind, runId, usage, error, endedAt }) => kind !== "segment" || !flows.has(runId) || usage || error || !endedAt);
}

/** Each span with the number of its ancestors that `count`. Spans come depth first. */
export function withDepths(spans: Span[], count: (span: Span) => boolean): { span: Span; depth: number }[] {
  const beneath = new Map<string | null, number>();
  return spans.map((span) => {
    const depth = beneath.get(span.parentSpanId) ?? 0;
    beneath.set(span.spanId, depth + Number(count(span)));
    return { span, depth };
  });
}
