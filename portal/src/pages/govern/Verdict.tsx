import type { Schemas } from "../../api/client";
import { Status } from "../../ui/Badge";

export function Verdict({ of: { verdict, approvalPolicies = [], policies = [] } }: { of: Schemas["Verdict"] }) {
  const why = verdict === "ask" ? approvalPolicies.join(", ") : verdict === "deny" && policies.length > 0 && `by ${policies.join(", ")}`;
  return (
    <span className="row tags">
      <Status of={verdict} />
      <span className="muted">{why}</span>
    </span>
  );
}
