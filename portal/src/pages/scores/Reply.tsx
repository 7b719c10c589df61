import { Check, X } from "lucide-react";
import { Link } from "react-router";
import type { Schemas } from "../../api/client";
import { Badge } from "../../ui/Badge";
import { duration } from "../../ui/time";
import { Visible } from "../../ui/Visible";
import { dollars } from "../runs/figures";

const SCORERS: Record<string, string> = {
  completed: "Run completes",
  exact: "Exact reply",
  contains: "Contains",
  pattern: "Pattern",
  schema: "Fits the schema",
  tools_called: "Tools called",
  tools_not_called: "Tools not called",
  judge: "Judge",
  cost: "Cost",
  time: "Time",
};

export function MessageText({ text }: { text: string }) {
  return (
    <p className="run-text" tabIndex={0}>
      <bdi>{text}</bdi>
    </p>
  );
}

/** Shows the agent's reply to one case, and its scores. */
export function Reply({ of: { output, result, runId } }: { of: Schemas["CaseView"] }) {
  // The case's run may not exist yet.
  if (!result) return <p className="muted">Not scored.</p>;
  const scores = result.scores.filter(({ scorer, passed }, _, all) => scorer !== "completed" || !passed || all.length === 1);
  return (
    <div className="stack tight">
      {output ? <MessageText text={output} /> : <p className="muted">No reply is kept.</p>}
      <ul className="verdicts" aria-label="Scores">
        {scores.map(({ scorer, passed, detail, judgedBy }, n) => (
          <li key={n} className={passed ? "passed" : "failed"}>
            {passed ? <Check role="img" aria-label="Passed" /> : <X role="img" aria-label="Failed" />}
            <div>
              <strong>{SCORERS[scorer] ?? scorer}</strong>{" "}
              {judgedBy && (
                <>
                  <Badge tone="accent">
                    <span>
                      A model’s opinion: <Visible text={judgedBy} />
                    </span>
                  </Badge>{" "}
                </>
              )}
              {detail && <Visible text={detail} />}
            </div>
          </li>
        ))}
      </ul>
      <small className="muted">
        <Link to={`/runs/${runId}`}>See the run</Link> · {duration(result.seconds ?? 0)}
        {result.costUsd != null && ` · ${dollars(result.costUsd)}`}
      </small>
    </div>
  );
}
