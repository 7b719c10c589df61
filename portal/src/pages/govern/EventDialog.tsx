import { Fragment } from "react";
import { Link } from "react-router";
import { api, type Schemas } from "../../api/client";
import { Status } from "../../ui/Badge";
import { Dialog } from "../../ui/Dialog";
import { Loaded } from "../../ui/states";
import { Visible } from "../../ui/Visible";
import { Value } from "../configure/resource/Facts";
import { hasFacts, PolicyFacts } from "./PolicyFacts";
import { Verdict } from "./Verdict";

export function EventDialog({ event, onClose }: { event: Schemas["EventView"]; onClose: () => void }) {
  return (
    <Dialog title={event.type} onClose={onClose}>
      <dl className="facts">
        <dt>At</dt>
        <dd>{event.at}</dd>
        <dt>Actor</dt>
        <dd>
          <Visible text={event.actor} />
        </dd>
        {event.runId && (
          <>
            <dt>Run</dt>
            <dd>
              <Link to={`/runs/${event.runId}`}>{event.runId}</Link>
            </dd>
          </>
        )}
      </dl>
      {event.type === "tool:decision" && <Explained id={event.id} />}
      <h3>As recorded</h3>
      <Value of={event.data} />
    </Dialog>
  );
}

function Explained({ id }: { id: string }) {
  return (
    <Loaded query={api.useQuery("get", "/api/decisions/{id}", { params: { path: { id } } })}>
      {(past) => (
        <dl className="facts">
          <dt>Then</dt>
          <dd>
            <Verdict of={past.then} />
            {past.then.rules?.map(({ message }, n) => (
              <p key={n}>
                <Visible text={message} />
              </p>
            ))}
          </dd>
          {past.then.services?.map(({ guardrail, verdict, failure }) => (
            <Fragment key={guardrail}>
              <dt>Service</dt>
              <dd>
                <Visible text={guardrail} /> {verdict === "not_asked" ? "was not asked" : <Status of={verdict} />}
                {failure && (
                  <p className="muted">
                    <Visible text={failure} />
                  </p>
                )}
              </dd>
            </Fragment>
          ))}
          {past.then.logOnly && (
            <>
              <dt>Log only</dt>
              <dd>
                <Verdict of={past.then.logOnly} />
                <p className="muted">What the log-only policies would have done if enforced.</p>
              </dd>
            </>
          )}
          {hasFacts(past.then.facts) && (
            <>
              <dt>Facts then</dt>
              <dd>
                <PolicyFacts of={past.then.facts} />
              </dd>
            </>
          )}
          <dt>Today</dt>
          <dd>{past.now ? <Verdict of={past.now} /> : "Unknown without the arguments"}</dd>
          <dt>Arguments</dt>
          <dd>{past.arguments ? <Value of={past.arguments} /> : "No longer kept"}</dd>
        </dl>
      )}
    </Loaded>
  );
}
