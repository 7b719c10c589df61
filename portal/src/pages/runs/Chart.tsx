import { useState } from "react";

interface Bar {
  label: string;
  /** Null where there is nothing to take a mean of. */
  value: number | null;
}

interface Props {
  title: string;
  about: string;
  bars: Bar[];
  format: (value: number) => string;
  tone?: "accent" | "bad" | "warn" | "good";
}

/** Pointing at a bar gives its value. A screen reader gets them all as a list. */
export function Chart({ title, about, bars, format, tone = "accent" }: Props) {
  const [pointed, setPointed] = useState<number>();
  const highest = Math.max(0, ...bars.map(({ value }) => value ?? 0));
  const said = ({ label, value }: Bar) => `${label}: ${value === null ? "none" : format(value)}`;
  const bar = bars[pointed ?? -1];
  return (
    <section className={`card chart ${tone}`}>
      <h2>{title}</h2>
      <p className="muted">{bar ? said(bar) : about}</p>
      <small className="muted">{highest ? format(highest) : "None in this period"}</small>
      <ol aria-label={title} onPointerLeave={() => setPointed(undefined)}>
        {bars.map((each, n) => (
          <li key={n} onPointerEnter={() => setPointed(n)}>
            <span className="unseen">{said(each)}</span>
            {!!each.value && <div style={{ height: `${(100 * each.value) / highest}%` }} />}
          </li>
        ))}
      </ol>
      <small className="row spread muted" aria-hidden>
        <span>{bars[0]?.label}</span>
        <span>{bars.at(-1)?.label}</span>
      </small>
    </section>
  );
}
