import { Button } from "../../ui/Button";
import { Visible } from "../../ui/Visible";
import { Connect, ConnectPurpose } from "../connections/Connect";
import { submission, type Answering, type Briefing } from "./answering";

/** The body of a `connect` surface. Only consent at the provider lets its call go on. */
export function ConnectRequest({ briefing: { surface, canAnswer }, answering }: { briefing: Briefing; answering: Answering }) {
  if (!surface.connect) return null;
  const { server, per } = surface.connect;
  return (
    <>
      <h2>
        <Visible text={surface.title} />
      </h2>
      <p className="muted">
        <Visible text={`For the call to ${surface.toolCall?.name} that ${surface.chain.at(-1)} makes for ${surface.requestedBy}.`} />
      </p>
      {canAnswer && (
        <>
          <ConnectPurpose per={per} />
          <Connect server={server} surfaceId={surface.id}>
            <Button disabled={answering.isPending} onClick={() => answering.mutate(submission({ confirmed: false }))}>
              Decline
            </Button>
          </Connect>
        </>
      )}
    </>
  );
}
