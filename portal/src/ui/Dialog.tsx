import { X } from "lucide-react";
import { useEffect, useId, useRef, type KeyboardEvent, type ReactNode, type SyntheticEvent } from "react";
import { Button } from "./Button";
import { DialogContext, mayClose } from "./unsaved";

/** A modal dialog that is open for as long as it is rendered. */
export function Dialog(props: { title: string; onClose: () => void; children: ReactNode }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  useEffect(() => dialog.current?.showModal(), []);
  const close = () => mayClose(titleId) && dialog.current?.close();
  // The `cancel` event would not do: a browser lets a page prevent it only once in a row.
  function onKeyDown(event: KeyboardEvent) {
    if (event.key !== "Escape" || event.defaultPrevented || event.nativeEvent.isComposing) return;
    event.preventDefault();
    close();
  }
  // A phone's Back gesture cancels with no key. A file input's `cancel` bubbles up to here too.
  function onCancel(event: SyntheticEvent) {
    if (event.target === dialog.current && event.cancelable && !mayClose(titleId)) event.preventDefault();
  }
  return (
    <dialog ref={dialog} className="dialog" aria-labelledby={titleId} onKeyDown={onKeyDown} onCancel={onCancel} onClose={props.onClose}>
      <div className="stack">
        <div className="row spread">
          <h2 id={titleId}>{props.title}</h2>
          <Button kind="quiet" aria-label="Close" onClick={close}>
            <X aria-hidden />
          </Button>
        </div>
        <DialogContext value={titleId}>{props.children}</DialogContext>
      </div>
    </dialog>
  );
}
