import { Check, Pencil, X } from "lucide-react";
import { useState } from "react";
import { Button } from "../../ui/Button";
import { Field } from "../../ui/Field";
import { Failure } from "../../ui/states";
import { useUnsaved } from "../../ui/unsaved";
import { APPROVE_RELEASE, submission, toolToApprove, type Answering, type Briefing } from "./answering";
import { EditDialog } from "./EditDialog";

interface Props {
  briefing: Briefing;
  answering: Answering;
  hasVoted: boolean;
}

export function Decision({ briefing, answering, hasVoted }: Props) {
  const { surface } = briefing;
  // An edit would fail a release, and a standing approval is useless as it has no second call.
  const { kind, canEdit, canStand } = toolToApprove(surface) === APPROVE_RELEASE ? { ...surface, canEdit: false, canStand: false } : surface;
  const [isOpen, setOpen] = useState(!hasVoted);
  const [isEditing, setEditing] = useState(false);
  const [reason, setReason] = useState("");
  const [standing, setStanding] = useState(false);
  useUnsaved(reason !== "" && !answering.isPending && !answering.isSuccess);
  const answer = (context: object, editedArgs?: string) =>
    answering.mutate(submission({ ...context, reason }, editedArgs));
  const edit = (on: boolean) => {
    answering.reset();
    setEditing(on);
  };

  if (!isOpen) return <Button onClick={() => setOpen(true)}>Change my vote</Button>;
  return (
    <fieldset className="decision stack" disabled={answering.isPending}>
      <Field label="Reason (optional)">
        <input maxLength={2000} value={reason} onChange={(event) => setReason(event.target.value)} />
      </Field>
      {canStand && (
        <label className="tick">
          <input type="checkbox" checked={standing} onChange={() => setStanding(!standing)} />
          Approve this tool for the rest of the session, whatever its arguments
        </label>
      )}
      {!isEditing && <Failure error={answering.error} />}
      {kind === "outcome_unknown" ? (
        <>
          <p className="muted">Look in the tool's own records first. Sending it again may do it twice.</p>
          <div className="row choices">
            <Button onClick={() => answer({ selected: ["succeeded"] })}>It succeeded</Button>
            <Button onClick={() => answer({ selected: ["failed"] })}>It failed</Button>
            <Button kind="danger" onClick={() => answer({ selected: ["retry"] })}>
              Send it again
            </Button>
          </div>
        </>
      ) : (
        <div className="row choices">
          <Button kind="primary" onClick={() => answer({ confirmed: true, standing })}>
            <Check aria-hidden /> Approve
          </Button>
          <Button kind="danger" onClick={() => answer({ confirmed: false })}>
            <X aria-hidden /> Reject
          </Button>
          {canEdit && briefing.arguments.length > 0 && (
            <Button onClick={() => edit(true)}>
              <Pencil aria-hidden /> Edit
            </Button>
          )}
        </div>
      )}
      {isEditing && (
        <EditDialog
          given={briefing.arguments}
          error={answering.error}
          onChange={answering.reset}
          onApprove={(editedArgs) => answer({ confirmed: true }, editedArgs)}
          onClose={() => edit(false)}
        />
      )}
    </fieldset>
  );
}
