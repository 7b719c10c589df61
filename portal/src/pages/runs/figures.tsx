import type { ReactNode } from "react";
import type { Schemas } from "../../api/client";
import { duration } from "../../ui/time";

export type Run = Schemas["RunView"];

export const whole = (count: number) => count.toLocaleString("en");
export const compact = (count: number) => count.toLocaleString("en", { notation: "compact" });

export function dollars(cost: number | null | undefined): string {
  if (cost == null) return "unknown";
  return cost.toLocaleString("en", { style: "currency", currency: "USD", maximumFractionDigits: cost < 1 ? 4 : 2 });
}

/** Formats a total cost in which some tokens may have no price. */
export function formatCost({ knownCostUsd, unpricedTokens }: { knownCostUsd: number; unpricedTokens: number }): string {
  if (!unpricedTokens) return dollars(knownCostUsd);
  return knownCostUsd ? `at least ${dollars(knownCostUsd)}` : "unknown";
}

/** Formats a duration, up to `now` if it has no end. The browser's clock may lag the server's. */
export function formatElapsed(from: string, to: string | null, now: number): string {
  return duration(Math.max(0, (to ? Date.parse(to) : now) - Date.parse(from)) / 1000);
}

/** The input of a run that is one tool call holds the tool's name, and its arguments as JSON text. */
function callOf(input: string): string {
  try {
    const call = JSON.parse(input) as { name?: string; arguments?: string };
    return call.name ? `${call.name} ${call.arguments ?? ""}` : input;
  } catch {
    return input; // It has been erased or redacted.
  }
}

export function requestOf({ input, protocol }: Run): string {
  if (typeof input === "string") return protocol === "call" ? callOf(input) : input;
  return input.map(({ text, type }) => (typeof text === "string" ? text : `[${String(type)}]`)).join("\n");
}

export function Figure({ label, note, children }: { label: string; note?: ReactNode; children: ReactNode }) {
  return (
    <div className="figure">
      <dt>{label}</dt>
      <dd>
        <strong>{children}</strong>
        {note && <small>{note}</small>}
      </dd>
    </div>
  );
}
