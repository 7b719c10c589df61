import { ArrowUp, Square } from "lucide-react";
import { useRef, type KeyboardEvent } from "react";
import { Button } from "../../ui/Button";
import { Failure } from "../../ui/states";
import { useAskBeforeUnload } from "../../ui/unsaved";
import type { Draft } from "./draft";

interface Props {
  draft: Draft;
  type: (text: string) => void;
  send: (draft: Draft) => void;
  isSending: boolean;
  error: unknown;
  /** This is set while there is a run to stop. */
  onStop?: () => void;
}

export function Composer({ draft, type, send, isSending, error, onStop }: Props) {
  const field = useRef<HTMLTextAreaElement>(null);
  const canSend = draft.text.trim() !== "" && !isSending;
  // The draft is kept for as long as the tab is, so links need not ask.
  useAskBeforeUnload(canSend);
  // On a phone the keyboard would cover the conversation, and there is no Shift+Enter.
  const hasKeyboard = !matchMedia("(pointer: coarse)").matches;
  function submit() {
    if (canSend) send(draft);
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
      <div className="box">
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
