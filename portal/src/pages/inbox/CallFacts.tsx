import { Link } from "react-router";
import { Badge, Status } from "../../ui/Badge";
import { When } from "../../ui/time";
import { Visible } from "../../ui/Visible";
import { useMe } from "../../shell/me";
import type { Briefing } from "./answering";
import { Arguments } from "./Arguments";

export function CallFacts({ briefing }: { briefing: Briefing }) {
  const { surface, toolDescription, riskLevel, through } = briefing;
  const me = useMe();
  const seesRun = me.has("auditor") || me.id === (through ?? surface.requestedBy);
  const isDangerous = riskLevel === "high" || riskLevel === "critical";
  return (
    <>
      <div className="stack tight">
        <div className="row spread">
          <h2>
            <Visible text={surface.title} />
          </h2>
          {isDangerous && <Badge tone={riskLevel === "high" ? "warn" : "bad"}>{riskLevel} risk</Badge>}
        </div>
        {toolDescription && (
          <p className="muted clamped">
            <Visible text={toolDescription} />
          </p>
        )}
      </div>
      {surface.kind !== "review" && <Arguments shown={briefing.arguments} />}
      {briefing.held && (
        <pre className="text">
          <Visible text={briefing.held} />
        </pre>
      )}
      <dl className="facts">
        <dt>Asked by</dt>
        <dd>
          <Visible text={surface.requestedBy} />
          {through && `, through ${through}`}
          <span className="muted">
            {" · "}
            <When at={surface.createdAt} />
          </span>
        </dd>
        <dt>{surface.chain.length > 1 ? "Agents" : "Agent"}</dt>
        <dd>
          <Visible text={surface.chain.join(" → ")} />
          {seesRun && " · "}
          {seesRun && <Link to={`/runs/${surface.runId}`}>See the run</Link>}
        </dd>
        <dt>Why</dt>
        <dd className="stack tight">
          {surface.reasons.map(({ message, cedar }, n) => (
            <div key={n}>
              <Visible text={message} />
              {cedar && (
                <details>
                  <summary>Show the rule</summary>
                  <pre>{cedar}</pre>
                </details>
              )}
            </div>
          ))}
        </dd>
        <Votes briefing={briefing} />
      </dl>
    </>
  );
}

function Votes({ briefing: { surface, needs } }: { briefing: Briefing }) {
  const isCounting = surface.kind !== "outcome_unknown" && surface.status === "pending";
  return (
    <>
      <dt>{surface.status === "pending" ? "Needs" : "Needed"}</dt>
      <dd className="stack tight">
        {needs.map(({ description, approvals, quorum }) => (
          <div key={description}>
            <Visible text={description} />{" "}
            {isCounting && (quorum > 1 || needs.length > 1) && (
              <Badge tone={approvals >= quorum ? "good" : "accent"}>
                {approvals} of {quorum}
              </Badge>
            )}
          </div>
        ))}
      </dd>
      {surface.votes.length > 0 && (
        <>
          <dt>Votes</dt>
          <dd className="stack tight">
            {surface.votes.map(({ userId, decision, reason }) => (
              <div key={userId}>
                <Visible text={userId} /> <Status of={decision} />{" "}
                {reason && (
                  <q className="muted">
                    <Visible text={reason} />
                  </q>
                )}
              </div>
            ))}
          </dd>
        </>
      )}
    </>
  );
}
