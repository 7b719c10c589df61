import { Check, Circle, CircleAlert, LoaderCircle, Minus, X } from "lucide-react";
import type { Schemas } from "../../api/client";
import { Badge, Status } from "../../ui/Badge";
import { Visible } from "../../ui/Visible";
import { humanize } from "../configure/resource/labels";

export type Release = Schemas["ReleaseView"];
export type Stage = Schemas["StageState"];

export const STAGE_ICONS = { pending: Circle, running: LoaderCircle, passed: Check, failed: X, skipped: Minus, overridden: CircleAlert };

const NAMES: Record<string, string> = { behavior_check: "Behaviour check", sign_off: "Sign-off" };

export const stageName = (name: string) => NAMES[name] ?? humanize(name.replaceAll("_", " "));

/** Returns the release's current stage, or the stage that ended it. */
export const currentStage = ({ stages }: Release) => stages.find(({ status }) => status === "running" || status === "failed");

/** A release stays promoted when a later version takes its place. */
export function ReleaseStatus({ of: { status, isLive } }: { of: Release }) {
  if (status !== "promoted") return <Status of={status} />;
  return isLive ? <Badge tone="good">live</Badge> : <Badge>replaced</Badge>;
}

/** Formats a server message, in which the names of settings are in backticks. */
export function Detail({ text }: { text: string }) {
  return text.split(/`([\w.]+)`/).map((piece, n) => (n % 2 ? <code key={n}>{piece}</code> : <Visible key={n} text={piece} />));
}
