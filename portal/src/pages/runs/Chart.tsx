import { useState } from "react";

interface Bar {
  label: string;
  /** This is null if there is no data to average. */
  value: number | null;
}

interface Props {
  title: string;
  about: string;
  bars: Bar[];
  format: (value: number) => string;
  tone?: "accent" | "bad" | "warn" | "good";
}

/** A bar chart. Hovering shows a bar's value, and screen readers get all values as a list. */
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
