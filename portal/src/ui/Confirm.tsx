import { useMutation } from "@tanstack/react-query";
import { useState, type ReactNode } from "react";
import { Button } from "./Button";
import { Dialog } from "./Dialog";
import { Failure } from "./states";

interface Props {
  /** On the button that asks. */
  label: ReactNode;
  /** Its name for a screen reader, where a page has several. */
  name?: string;
  kind?: "plain" | "danger";
  question: string;
  /** On the button that does it. */
  verb: string;
  act: () => Promise<unknown>;
  /** What follows from it. */
  children: ReactNode;
}

/** A button that asks before it acts. */
export function Confirm({ label, name, kind = "danger", question, verb, act, children }: Props) {
  const [open, setOpen] = useState(false);
  const acting = useMutation({ mutationFn: act, onSuccess: () => setOpen(false) });
  const close = () => {
    setOpen(false);
    acting.reset();
  };
  return (
    <>
      <Button kind={kind} aria-label={name} onClick={() => setOpen(true)}>
        {label}
      </Button>
      {open && (
        <Dialog title={question} onClose={close}>
          {children}
          <Failure error={acting.error} />
          <div className="row">
            <Button kind="danger" disabled={acting.isPending} onClick={() => acting.mutate()}>
              {verb}
            </Button>
            <Button onClick={close}>Leave it as it is</Button>
          </div>
        </Dialog>
      )}
    </>
  );
}
