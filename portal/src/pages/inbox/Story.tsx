import "./story.css";
import type { ReactNode } from "react";
import { Status } from "../../ui/Badge";
import { Visible } from "../../ui/Visible";
import type { Briefing } from "./answering";

/** Shows what led to a call. People and agents wrote it, so all of it is plain text. */
export function Story({ briefing: { surface, story } }: { briefing: Briefing }) {
  if (!story) return <p className="muted">The approval policy hides the conversation from its approvers.</p>;
  const { agentSaid, earlierCalls, earlierCallsOmitted } = story;
  const count = earlierCalls.length + earlierCallsOmitted;
  return (
    <>
      {surface.request && <Passage heading="The user asked" text={surface.request} />}
      {agentSaid && <Passage heading="The agent said" aside="Its own claim, which nobody has checked" text={agentSaid} isClaim />}
      {count > 0 && (
        <details className="earlier">
          <summary>
            {count} earlier {count === 1 ? "call" : "calls"}
          </summary>
          {earlierCallsOmitted > 0 && <p className="muted">These are the latest {earlierCalls.length}.</p>}
          <ol>
            {earlierCalls.map((call, n) => (
              <li key={n}>
                <strong>
                  <Visible text={call.tool} />
                </strong>{" "}
                <Status of={call.error ?? call.status} />
                {call.agentId !== surface.chain.at(-1) && <span className="muted"> by {call.agentId}</span>}
                <div className="muted">
                  {call.arguments === null ? (
                    "A guardrail withholds its arguments."
                  ) : (
                    <span className="mono">
                      <Visible text={call.arguments} />
                    </span>
                  )}
                </div>
              </li>
            ))}
          </ol>
        </details>
      )}
    </>
  );
}

export function Passage({ heading, aside, text, isClaim }: { heading: string; aside?: ReactNode; text: string; isClaim?: boolean }) {
  return (
    <figure className={isClaim ? "passage claim" : "passage"}>
      <figcaption>
        <strong>{heading}</strong> {aside && <span className="muted">· {aside}</span>}
      </figcaption>
      <blockquote className="text" tabIndex={0}>
        <Visible text={text} />
      </blockquote>
    </figure>
  );
}
