import type { ReactNode } from "react";

export type Tone = "plain" | "accent" | "good" | "warn" | "bad";

const WORDS: Record<Exclude<Tone, "plain">, string> = {
  good: "completed succeeded allow approved active answered passed promoted connected",
  accent: "running queued",
  warn: "awaiting_input paused pending ask requested high outcome_unknown halted rolled_back overridden",
  bad: "failed deny denied rejected expired critical blocked",
};
const LABELS: Record<string, string> = { awaiting_input: "waiting" };

export function Badge({ tone = "plain", children }: { tone?: Tone; children: ReactNode }) {
  return <span className={`badge ${tone}`}>{children}</span>;
}

/** Shows an API status, verdict or risk level, in the same colour on every page. */
export function Status({ of }: { of: string }) {
  const tone = Object.entries(WORDS).find(([, words]) => words.split(" ").includes(of))?.[0];
  return <Badge tone={tone as Tone | undefined}>{LABELS[of] ?? of.replaceAll("_", " ")}</Badge>;
}
