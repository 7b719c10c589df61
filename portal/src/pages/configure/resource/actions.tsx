/** The buttons that open the edit and delete dialogs. */
import { useMutation } from "@tanstack/react-query";
import { Pencil, Plus } from "lucide-react";
import { useState, type ComponentProps, type ReactNode } from "react";
import { Button } from "../../../ui/Button";
import { Dialog } from "../../../ui/Dialog";
import { Failure } from "../../../ui/states";
import { ask } from "./data";
import { Editor } from "./Editor";

export function Edit({ primary, ...props }: Omit<ComponentProps<typeof Editor>, "onClose"> & { primary?: boolean }) {
  const [open, setOpen] = useState(false);
  return (
    <>
      <Button kind={primary ? "primary" : "plain"} onClick={() => setOpen(true)}>
        {props.item ? <Pencil aria-hidden /> : <Plus aria-hidden />}
        {props.item ? "Edit" : props.title}
      </Button>
      {open && <Editor {...props} onClose={() => setOpen(false)} />}
    </>
  );
}

interface Props {
  verb: string;
  what: string;
  path: string;
  /** Explains the consequences. */
  children?: ReactNode;
  onDone?: () => void;
}

export function Delete({ verb, what, path, children = "This cannot be undone.", onDone }: Props) {
  const [open, setOpen] = useState(false);
  const remove = useMutation({
    mutationFn: () => ask("DELETE", path),
    onSuccess: () => {
      setOpen(false);
      onDone?.();
    },
  });
  return (
    <>
      <Button kind="danger" aria-label={`${verb} ${what}`} onClick={() => setOpen(true)}>
        {verb}
      </Button>
      {open && (
        <Dialog title={`${verb} ${what}?`} onClose={() => setOpen(false)}>
          <p>{children}</p>
          <Failure error={remove.error} />
          <div className="row">
            <Button kind="danger" disabled={remove.isPending} onClick={() => remove.mutate()}>
              {verb}
            </Button>
            <Button onClick={() => setOpen(false)}>Cancel</Button>
          </div>
        </Dialog>
      )}
    </>
  );
}
