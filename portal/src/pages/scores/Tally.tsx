import { Link } from "react-router";
import { whole } from "../runs/figures";
import { evaluationPage, percent, type Evaluation } from "./format";

/**
 * Shows passed, failed and unscored cases as one bar. The text beside it gives the same numbers.
 */
export function Bar({ of: { passed, failed, total } }: { of: Evaluation }) {
  return (
    <span className="tally" aria-hidden>
      <span style={{ width: `${(100 * passed) / total}%` }} />
      <span style={{ width: `${(100 * failed) / total}%` }} />
    </span>
  );
}

export function Tally({ of, label }: { of: Evaluation; label?: string }) {
  const { id, status, passed, failed, total, passRate } = of;
  return (
    <span className="score">
      <Link to={evaluationPage(id)}>
        {status === "completed" ? (label ?? `${percent(passRate)} · ${whole(passed)} of ${whole(total)}`) : `${whole(passed + failed)} of ${whole(total)} scored`}
      </Link>
      <Bar of={of} />
    </span>
  );
}
