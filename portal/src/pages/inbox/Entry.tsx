import { MessageCircleQuestion, Plug, ShieldAlert, ShieldCheck } from "lucide-react";
import type { ReactNode } from "react";
import { NavLink, useLocation } from "react-router";
import type { Schemas } from "../../api/client";
import { Visible } from "../../ui/Visible";
import { APPROVE_RELEASE, APPROVE_STEP } from "./answering";

export type Entry = Schemas["InboxEntry"];

/** One row of a list. Rows move as requests come and go, so it only opens a card, which stays in place. */
export function EntryLink({ entry, time, children }: { entry: Entry; time: ReactNode; children?: ReactNode }) {
  const { search } = useLocation();
  const [Icon, title] = heading(entry);
  return (
    <NavLink id={rowId(entry.id)} to={`/surfaces/${entry.id}${search}`} className={`entry ${entry.kind}`}>
      <Icon aria-hidden />
      <strong>
        <Visible text={title} />
      </strong>
      {time}
      <span>
        <Visible text={previewOf(entry)} />
      </span>
      <small>
        <Visible text={askerOf(entry)} />
      </small>
      {children}
    </NavLink>
  );
}

export const rowId = (surfaceId: string) => `entry-${surfaceId}`;
export const askerOf = ({ agentId, requestedBy }: Entry) => `${agentId}, for ${requestedBy}`;

/** Shortens the preview (the start of the arguments) for releases and steps. */
export function previewOf({ toolName, preview }: Entry): string {
  const versions = toolName === APPROVE_RELEASE && /^version: (\d+), replaces: (\d+)/.exec(preview);
  if (versions) return `Version ${versions[1]} would replace version ${versions[2]}`;
  const message = toolName === APPROVE_STEP && /^step: "(?:[^"\\]|\\.)*", message: "((?:[^"\\]|\\.)+)/.exec(preview)?.[1];
  return message ? message.replace(/\\n/g, " ").replace(/\\(["\\])/g, "$1") : preview;
}

function heading({ kind, toolName, agentId }: Entry) {
  if (kind === "tool_approval" && toolName === APPROVE_RELEASE) return [ShieldCheck, `Release ${agentId}`] as const;
  if (kind === "tool_approval" && toolName === APPROVE_STEP) return [ShieldCheck, `Let ${agentId} go on`] as const;
  if (kind === "tool_approval") return [ShieldCheck, `Approve ${toolName}`] as const;
  if (kind === "connect") return [Plug, `Connect to use ${toolName}`] as const;
  if (kind === "review") return [ShieldAlert, "Held by a guardrail"] as const;
  if (kind === "outcome_unknown") return [ShieldAlert, `Did ${toolName} take effect?`] as const;
  return [MessageCircleQuestion, kind === "agent" ? "An agent asks" : "A tool asks"] as const;
}
