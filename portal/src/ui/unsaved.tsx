/** Asks before something that was typed and not saved is thrown away. */
import { createContext, use, useEffect, useLayoutEffect } from "react";
import { useBlocker } from "react-router";

/** Identifies the dialog that a form is in. */
export const DialogContext = createContext<string | null>(null);

const drafts = new Set<{ dialog: string | null }>();

const confirmDiscard = () => confirm("You have changes that are not saved. Discard them?");

/** While `isDirty`, asks before the tab is closed or reloaded. */
export function useAskBeforeUnload(isDirty: boolean) {
  useLayoutEffect(() => {
    if (!isDirty) return;
    const ask = (event: Event) => event.preventDefault();
    addEventListener("beforeunload", ask);
    return () => removeEventListener("beforeunload", ask);
  }, [isDirty]);
}

/** While `isDirty`, asks before a link, Back, or closing the tab or the dialog around the caller. */
export function useUnsaved(isDirty: boolean) {
  const dialog = use(DialogContext);
  useAskBeforeUnload(isDirty);
  useLayoutEffect(() => {
    if (!isDirty) return;
    const draft = { dialog };
    drafts.add(draft);
    return () => void drafts.delete(draft);
  }, [isDirty, dialog]);
}

/** `useUnsaved` for a component that renders the `Dialog` itself. Put it inside the dialog. */
export function Unsaved({ when }: { when: boolean }) {
  useUnsaved(when);
  return null;
}

export const mayLeave = () => drafts.size === 0 || confirmDiscard();
export const mayClose = (dialog: string) => ![...drafts].some((draft) => draft.dialog === dialog) || confirmDiscard();

/** Navigation options that leave without asking, for when the draft has no use any more. */
export const DISCARDING = { state: { discard: true } };

/** Rendered once, because a router takes only one blocker. */
export function NavigationGuard() {
  const blocker = useBlocker(({ currentLocation, nextLocation, historyAction }) => {
    const isDiscarding = historyAction !== "POP" && nextLocation.state?.discard;
    return drafts.size > 0 && currentLocation.pathname !== nextLocation.pathname && !isDiscarding;
  });
  useEffect(() => {
    if (blocker.state !== "blocked") return;
    // The router undoes a Back before it can be let through, which takes a turn of the event loop.
    const timer = setTimeout(() => (confirmDiscard() ? blocker.proceed() : blocker.reset()));
    return () => clearTimeout(timer);
  }, [blocker]);
  return null;
}
