/** The buttons that open the edit and delete dialogs. */
import { useMutation } from "@tanstack/react-query";
import { Pencil, Plus } from "lucide-react";
import { useState, type ComponentProps, type ReactNode } from "react";
import { Button } from "../../../ui/Button";
import { Dialog } from "../../../ui/Dialog";
import { Failure } from "../../../ui/states";
import { ask } from "./data";
import { Editor } from "./Editor";
import { Uses, useUses } from "./Uses";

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

export function Delete(props: Props) {
  const [open, setOpen] = useState(false);
  return (
    <>
      <Button kind="danger" aria-label={`${props.verb} ${props.what}`} onClick={() => setOpen(true)}>
        {props.verb}
      </Button>
      {open && <DeleteDialog {...props} onClose={() => setOpen(false)} />}
    </>
  );
}

function DeleteDialog({ verb, what, path, children = "This cannot be undone.", onDone, onClose }: Props & { onClose: () => void }) {
  const uses = useUses(path);
  const remove = useMutation({
    mutationFn: () => ask("DELETE", path),
    onSuccess: () => {
      onClose();
      onDone?.();
    },
  });
  return (
    <Dialog title={`${verb} ${what}?`} onClose={onClose}>
      <p>{children}</p>
      <Uses query={uses} />
      <Failure error={remove.error} />
      <div className="row">
        <Button kind="danger" disabled={remove.isPending || !(uses.data ?? uses.error)} onClick={() => remove.mutate()}>
          {verb}
        </Button>
        <Button onClick={onClose}>Cancel</Button>
      </div>
    </Dialog>
  );
}
