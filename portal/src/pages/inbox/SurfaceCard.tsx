import "./inbox.css";
import { MessageCircleQuestion, Plug, ShieldAlert, ShieldCheck } from "lucide-react";
import { lazy, Suspense, useRef } from "react";
import { api, Problem } from "../../api/client";
import { useMe } from "../../shell/me";
import { Status } from "../../ui/Badge";
import { Failure, Loaded, Loading, Notice } from "../../ui/states";
import { When } from "../../ui/time";
import { Visible } from "../../ui/Visible";
import { APPROVE_RELEASE, BRIEFING, REFRESH_MS, useAnswering, type Answering, type Briefing } from "./answering";
import { CallFacts } from "./CallFacts";
import { ConnectRequest } from "./ConnectRequest";
import { Decision } from "./Decision";
import { Outcome } from "./Outcome";

const SurfaceRenderer = lazy(() => import("./a2ui/SurfaceRenderer"));

/** Shows a surface and polls until it is settled. Do not use it for `client_tool` surfaces. */
export function SurfaceCard({ id }: { id: string }) {
  const query = api.useQuery(
    "get",
    BRIEFING,
    { params: { path: { id } } },
    {
      refetchInterval: ({ state: { data, error } }) =>
        (error instanceof Problem ? error.isTransient : data?.surface.status === "pending") &&
        REFRESH_MS,
    },
  );
  return (
    <Loaded query={query}>
      {(briefing) => briefing.surface.kind !== "client_tool" && <Card key={id} briefing={briefing} />}
    </Loaded>
  );
}

function Card({ briefing }: { briefing: Briefing }) {
  const { surface } = briefing;
  const me = useMe();
  const card = useRef<HTMLElement>(null);
  // Focus the card after an answer, because the focused button disappears.
  const answering = useAnswering(surface.id, () => card.current?.focus({ preventScroll: true }));
  const isOurs = ["tool_approval", "review", "outcome_unknown"].includes(surface.kind);
  const Body = isOurs ? CallFacts : surface.connect ? ConnectRequest : Question;
  const isPending = surface.status === "pending";
  const vote = surface.votes.find(({ userId }) => userId === me.id);
  const [Icon, label] = heading(surface);
  return (
    <article ref={card} tabIndex={-1} className={`surface ${Body !== Question ? "ours" : "theirs"} ${surface.kind}`}>
      <header>
        <Icon aria-hidden />
        <strong>
          <Visible text={label} />
        </strong>
        {isPending ? (
          <When at={surface.expiresAt} ahead="left" />
        ) : (
          <Status of={surface.decision ?? surface.status} />
        )}
      </header>
      <div className="stack">
        <Body briefing={briefing} answering={answering} />
        {surface.clientGoneAt && (
          <Notice tone="warn">
            The client that made this call has gone away (last seen <When at={surface.clientGoneAt} />
            ). It may have been cancelled there. Your answer still takes effect.
          </Notice>
        )}
        <Outcome briefing={briefing} />
        {isOurs && briefing.canAnswer ? (
          <Decision key={vote?.at} briefing={briefing} answering={answering} hasVoted={!!vote} />
        ) : (
          <Failure error={answering.error} />
        )}
      </div>
    </article>
  );
}

function heading({ kind, chain, toolCall }: Briefing["surface"]) {
  if (kind === "tool_approval") return [ShieldCheck, toolCall?.name === APPROVE_RELEASE ? "Sign-off of a release" : "Approval request"] as const;
  if (kind === "connect") return [Plug, "Connection request"] as const;
  if (kind === "review") return [ShieldAlert, "Held by a guardrail"] as const;
  if (kind === "outcome_unknown") return [ShieldAlert, "Unknown outcome"] as const;
  const asker = kind === "agent" ? `the agent ${chain.at(-1)}` : `the tool ${toolCall?.name}`;
  return [MessageCircleQuestion, `Question from ${asker}`] as const;
}

function Question({ briefing, answering }: { briefing: Briefing; answering: Answering }) {
  const { surface, canAnswer } = briefing;
  if (surface.status !== "pending") {
    return (
      <>
        <p className="text">
          <Visible text={surface.title} />
        </p>
        {briefing.answer && (
          <p className="text">
            <strong>Answer</strong> · <Visible text={briefing.answer} />
          </p>
        )}
      </>
    );
  }
  return (
    <>
      <p className="muted">
        The {surface.kind === "agent" ? "agent" : "tool"} wrote what is in the frame, while working
        for <Visible text={surface.requestedBy} />. The orchestrator has not checked what it says.
      </p>
      <fieldset className="drawing" disabled={!canAnswer || answering.isPending}>
        <Suspense fallback={<Loading />}>
          <SurfaceRenderer envelopes={surface.envelopes} onAnswer={answering.mutate} />
        </Suspense>
      </fieldset>
    </>
  );
}
