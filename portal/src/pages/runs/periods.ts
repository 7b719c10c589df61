import type { Schemas } from "../../api/client";

export type Hour = Schemas["HourFigures"];

const HOUR_MS = 3_600_000;

/** Returns the hours since the local midnight that began the last `days` days. */
export function hoursIn(days: number): number {
  if (days === 1) return 24;
  const now = new Date();
  const first = new Date(now.getFullYear(), now.getMonth(), now.getDate() - days + 1);
  return Math.floor(now.getTime() / HOUR_MS) - Math.ceil(first.getTime() / HOUR_MS) + 1;
}

/** Returns one group for each hour or day of the period, including empty ones. */
export function grouped({ since, hours }: Schemas["Overview"], count: number, byDay: boolean) {
  const style: Intl.DateTimeFormatOptions = byDay
    ? { month: "short", day: "numeric" }
    : { weekday: "short", hour: "numeric", minute: "2-digit" };
  const labels = new Intl.DateTimeFormat(undefined, style);
  const groups = new Map<string, Hour[]>();
  for (let n = 0; n < count; n++) groups.set(labels.format(Date.parse(since) + n * HOUR_MS), []);
  for (const hour of hours) groups.get(labels.format(Date.parse(hour.hour)))?.push(hour);
  return [...groups];
}

/** Returns the instant at which a local day, or one that many `later`, begins. A day may not have 24 hours. */
export function startOf(day: string, later = 0): string | undefined {
  const start = new Date(`${day}T00:00`);
  start.setDate(start.getDate() + later);
  // A year passes through 0002 and 0020 while it is typed.
  return start.getFullYear() >= 1970 ? start.toISOString() : undefined;
}
