import { ArrowUp, Square } from "lucide-react";
import { useRef, type KeyboardEvent } from "react";
import { Button } from "../../ui/Button";
import type { Artifact } from "../../ui/Files";
import { Failure } from "../../ui/states";
import { useAskBeforeUnload } from "../../ui/unsaved";
import { AttachButton, Attached, useUploads } from "./Attachments";
import type { Draft } from "./draft";

interface Props {
  draft: Draft;
  type: (text: string) => void;
  attach: (file: Artifact) => void;
  detach: (id: string) => void;
  send: (draft: Draft) => void;
  isSending: boolean;
  error: unknown;
  /** This is set while there is a run to stop. */
  onStop?: () => void;
}

export function Composer({ draft, type, attach, detach, send, isSending, error, onStop }: Props) {
  const field = useRef<HTMLTextAreaElement>(null);
  const files = draft.files ?? [];
  const uploads = useUploads(files.length, attach);
  const isBusy = isSending || uploads.isPending;
  const canSend = (draft.text.trim() !== "" || files.length > 0) && !isBusy;
  // The draft is kept for as long as the tab is, so links need not ask.
  useAskBeforeUnload(canSend || uploads.isPending);
  // On a phone the keyboard would cover the conversation, and there is no Shift+Enter.
  const hasKeyboard = !matchMedia("(pointer: coarse)").matches;
  function submit() {
    if (canSend) {
      uploads.reset();
      send(draft);
    }
    field.current?.focus();
  }
  function stop() {
    onStop?.();
    if (hasKeyboard) field.current?.focus();
  }
  function onKeyDown(event: KeyboardEvent) {
    if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing || !hasKeyboard) return;
    event.preventDefault();
    submit();
  }
  return (
    <div className="composer stack tight">
      <Failure error={error} />
      <Failure error={uploads.error} />
      <Attached files={files} disabled={isSending} detach={detach} />
      {uploads.isPending && (
        <small className="muted" role="status">
          Uploading…
        </small>
      )}
      <div className="box">
        <AttachButton disabled={isBusy} onChoose={uploads.mutate} />
        <textarea
          ref={field}
          aria-label="Message"
          placeholder="Write a message"
          rows={1}
          autoFocus={hasKeyboard}
          readOnly={isSending}
          value={draft.text}
          onChange={({ target }) => type(target.value)}
          onKeyDown={onKeyDown}
        />
        {onStop && (
          <Button onClick={stop}>
            <Square aria-hidden /> Stop
          </Button>
        )}
        <Button kind="primary" aria-label="Send" disabled={!canSend} onClick={submit}>
          <ArrowUp aria-hidden />
        </Button>
      </div>
    </div>
  );
}
