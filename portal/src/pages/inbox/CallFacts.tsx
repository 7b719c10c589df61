import { Link } from "react-router";
import { Badge, Status } from "../../ui/Badge";
import { When } from "../../ui/time";
import { Visible } from "../../ui/Visible";
import { useMe } from "../../shell/me";
import { APPROVE_RELEASE, APPROVE_STEP, toolToApprove, type Briefing } from "./answering";
import { Arguments } from "./Arguments";
import { Previews } from "./Previews";
import { ReleaseFacts } from "./ReleaseFacts";
import { StepFacts } from "./StepFacts";
import { Story } from "./Story";

export function CallFacts({ briefing }: { briefing: Briefing }) {
  const { surface, toolDescription, riskLevel, through } = briefing;
  const { notes = [] } = surface;
  const me = useMe();
  const seesRun = me.has("auditor") || me.id === (through ?? surface.requestedBy);
  const tool = toolToApprove(surface);
  const [isRelease, isStep] = [tool === APPROVE_RELEASE, tool === APPROVE_STEP];
  // A release is marked critical only so that administrators are asked.
  const isDangerous = !isRelease && (riskLevel === "high" || riskLevel === "critical");
  // Releases and steps always need approval, so only an additional Cedar rule is worth showing.
  const reasons = surface.reasons.filter(({ cedar }) => cedar || !(isRelease || isStep));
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
      {isRelease && <ReleaseFacts surface={surface} />}
      {!isRelease && <Story briefing={briefing} />}
      {isStep && <StepFacts given={briefing.arguments} />}
      {!isRelease && !isStep && surface.kind !== "review" && <Arguments shown={briefing.arguments} />}
      {briefing.previews.length > 0 && <Previews briefing={briefing} />}
      {notes.length > 0 && (
        <ul className="notes" aria-label="What the policy saw">
          {notes.map(({ text }, n) => (
            <li key={n}>
              <Visible text={text} />
            </li>
          ))}
        </ul>
      )}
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
        {reasons.length > 0 && (
          <>
            <dt>Why</dt>
            <dd className="stack tight">
              {reasons.map(({ message, cedar }, n) => (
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
          </>
        )}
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
            {surface.votes.map(({ userId, decision, reason, counts }) => (
              <div key={userId}>
                <Visible text={userId} /> {counts ? <Status of={decision} /> : <Badge>{decision}</Badge>}{" "}
                {!counts && <span>does not count: not an approver any more </span>}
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
