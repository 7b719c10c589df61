import { Link, useSearchParams } from "react-router";

const PERIODS: Record<string, string> = { 1: "24 hours", 7: "7 days", 30: "30 days", 90: "90 days" };

/** Returns the number of days that the URL names. */
export function useDays(usual: string): string {
  const wanted = useSearchParams()[0].get("days");
  return Object.keys(PERIODS).find((each) => each === wanted) ?? usual;
}

export function PeriodLinks({ days }: { days: string }) {
  return (
    <nav className="views" aria-label="Period">
      {Object.entries(PERIODS).map(([each, label]) => (
        <Link key={each} to={`?days=${each}`} aria-current={each === days}>
          {label}
        </Link>
      ))}
    </nav>
  );
}
