import { useSyncExternalStore } from "react";

const UNITS = [
  ["d", 86_400],
  ["h", 3600],
  ["min", 60],
] as const;

export function duration(seconds: number): string {
  const unit = UNITS.find(([, size]) => seconds >= size);
  if (unit) return `${Math.round(seconds / unit[1])} ${unit[0]}`;
  if (seconds >= 1) return `${seconds < 10 ? Number(seconds.toFixed(1)) : Math.round(seconds)} s`;
  return `${Math.round(seconds * 1000)} ms`;
}

function everySecond(tick: () => void) {
  const timer = setInterval(tick, 1000);
  return () => clearInterval(timer);
}

function relative(at: string, ahead: string): string {
  const seconds = Math.round((Date.parse(at) - Date.now()) / 1000);
  if (seconds > 0 && ahead) return `${duration(seconds)} ${ahead}`;
  return seconds > -10 ? "just now" : `${duration(-seconds)} ago`;
}

/**
 * Shows a live relative time, such as "3 min ago". With `ahead="left"`, a deadline is "3 min left".
 */
export function When({ at, ahead = "" }: { at: string; ahead?: string }) {
  const words = useSyncExternalStore(everySecond, () => relative(at, ahead));
  return (
    <time dateTime={at} title={new Date(at).toLocaleString()}>
      {words}
    </time>
  );
}
