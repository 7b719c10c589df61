/** Converts between the viewer's local days and instants, so a link means the same in every time zone. */

export interface Period {
  from?: string;
  /** The first instant after the period. */
  to?: string;
}

/** A day with no time counts in full, at either end. */
export function instantOf(end: keyof Period, day: string, time: string): string | undefined {
  if (!day) return undefined;
  const at = new Date(`${day}T${time || "00:00"}`);
  if (end === "to" && !time) at.setHours(24);
  return at.toISOString();
}

export function localOf(end: keyof Period, instant: string | undefined): { day: string; time: string } {
  const at = new Date(instant ?? "");
  if (isNaN(+at)) return { day: "", time: "" };
  const local = new Date(+at - at.getTimezoneOffset() * 60_000);
  const time = local.toISOString().slice(11, 16);
  if (end === "to" && time === "00:00") local.setUTCDate(local.getUTCDate() - 1);
  return { day: local.toISOString().slice(0, 10), time: time === "00:00" ? "" : time };
}

export function periodInWords(period: Period): string {
  const [from, to] = (["from", "to"] as const).map((end) => {
    const { day, time } = localOf(end, period[end]);
    if (!day) return "";
    const date = new Date(`${day}T12:00`).toLocaleDateString(undefined, { dateStyle: "medium" });
    return time ? `${time} on ${date}` : `the ${end === "to" ? "end" : "start"} of ${date}`;
  });
  const zone = from || to ? ` (${Intl.DateTimeFormat().resolvedOptions().timeZone} time)` : "";
  return `from ${from || "the beginning"} until ${to || "now"}${zone}`;
}
