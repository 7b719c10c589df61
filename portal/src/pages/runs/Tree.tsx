import { Bot, CornerDownRight } from "lucide-react";
import { Link } from "react-router";
import { Status } from "../../ui/Badge";
import { whole } from "./figures";
import { agentOf, stepOf, withDepths, type Span } from "./spans";

/** An A2A agent's single tool calls are also runs, but they are not delegations. */
const isAgent = (span: Span) => span.kind === "run" && span.attributes["orchestrator.protocol"] !== "call";

export function Tree({ spans, onlyOwn }: { spans: Span[]; onlyOwn?: boolean }) {
  const agents = withDepths(spans, isAgent).filter(({ span }, n) => n === 0 || isAgent(span));
  const title = agents.some(({ span }) => stepOf(span)) ? "Steps" : "Delegation";
  return (
    <section className="card stack tight">
      <h2>{title}</h2>
      <ul className="run-tree" aria-label={title}>
        {agents.map(({ span, depth }) => (
          <li key={span.spanId} aria-level={depth + 1} style={{ paddingLeft: `${Math.min(depth, 6)}rem` }}>
            {depth ? <CornerDownRight aria-hidden /> : <Bot aria-hidden />}
            {depth ? <Link to={`/runs/${span.runId}`}>{stepOf(span) || agentOf(span)}</Link> : <strong>{stepOf(span) || agentOf(span)}</strong>}
            <Status of={span.status} />
            <small className="muted">{whole(span.usage?.totalTokens ?? 0)} tokens</small>
          </li>
        ))}
      </ul>
      <small className="muted">
        {onlyOwn ? "Runs of other people's agents are left out." : agents.length > 1 ? "An agent's tokens include those beneath it." : "It has invoked no other agent."}
      </small>
    </section>
  );
}
