import { useMutation } from "@tanstack/react-query";
import { useState, type ReactNode } from "react";
import { Button } from "./Button";
import { Dialog } from "./Dialog";
import { Failure } from "./states";

interface Props {
  /** The label of the button that opens the dialog. */
  label: ReactNode;
  /** The button's accessible name, for a page that has several. */
  name?: string;
  kind?: "plain" | "danger";
  question: string;
  /** The label of the button that confirms. */
  verb: string;
  act: () => Promise<unknown>;
  /** Explains the consequences. */
  children: ReactNode;
}

/** A button that asks for confirmation before it acts. */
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
