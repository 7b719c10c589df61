import { Link } from "react-router";
import type { Schemas } from "../../api/client";
import { useMe } from "../../shell/me";
import { Notice } from "../../ui/states";
import type { Briefing } from "./answering";

const DECISION_TEXT: Record<Exclude<Schemas["Choice"], "overtaken" | "connected">, string> = {
  approved: "approved this",
  rejected: "rejected this",
  edited: "changed the arguments, which others must now approve",
  succeeded: "confirmed that it succeeded",
  failed: "confirmed that it failed",
  retry: "chose to send it again",
  answered: "answered this",
  declined: "declined to answer",
  dismissed: "closed this without an answer",
};
const names = new Intl.ListFormat("en");

/** Shows the surface's status from the viewer's point of view. */
export function Outcome({ briefing: { surface, canAnswer, accountIsTooNew, nextId } }: { briefing: Briefing }) {
  const me = useMe();
  const { status, decision, votes } = surface;
  if (status === "pending") {
    const mine = votes.find(({ userId }) => userId === me.id);
    if (mine && !mine.counts) return <Notice tone="warn">Your vote does not count, because you are not an approver any more.</Notice>;
    if (mine) {
      return <Notice tone="accent">Your vote is counted. It waits for the others.</Notice>;
    }
    if (accountIsTooNew) {
      return <Notice>Your account is newer than this request, so another approver must answer it. You can answer those made from now on.</Notice>;
    }
    return canAnswer ? null : <Notice>This waits for someone else. It is not yours to answer.</Notice>;
  }
  if (status === "expired") return <Notice tone="warn">Nobody answered in time.</Notice>;
  if (!decision) return <Notice>This was cancelled, and needs no answer.</Notice>;
  if (decision === "overtaken") return <Notice>The tool has reported since, so this needs no answer.</Notice>;
  if (decision === "connected") return <Notice tone="good">The server is connected, and the call goes on.</Notice>;
  const deciders = votes.filter((vote) => vote.counts && vote.decision === decision).map(({ userId }) => userId);
  const others = deciders.filter((id) => id !== me.id);
  const isMine = others.length < deciders.length;
  return (
    <Notice tone={isMine && decision !== "rejected" ? "good" : "plain"}>
      {isMine ? names.format(["You", ...others]) : `Settled by someone else: ${names.format(others)}`}{" "}
      {DECISION_TEXT[decision]}. {nextId && <Link to={`/surfaces/${nextId}`}>Open the new request</Link>}
    </Notice>
  );
}
