import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import type { Schemas } from "../../api/client";
import { withQuery } from "../../api/queries";
import { Button } from "../../ui/Button";
import { Failure, Notice } from "../../ui/states";
import { When } from "../../ui/time";
import { ask } from "../configure/resource/data";
import { counted } from "../configure/resource/labels";

const DAY_MS = 86_400_000;

/** Verifying recomputes every hash, so only the last day is verified by default. */
export function Chain() {
  const [isWhole, setWhole] = useState(false);
  const { data, error, isFetching, refetch } = useQuery({
    queryKey: ["chain", isWhole],
    queryFn: () => ask<Schemas["ChainState"]>("GET", withQuery("/api/audit/chain", { from: isWhole ? null : new Date(Date.now() - DAY_MS).toISOString() })),
    refetchOnWindowFocus: false,
    gcTime: 0,
  });
  if (error) return <Failure error={error} />;
  if (!data) return <Notice>Checking the chain…</Notice>;
  if (!data.intact) {
    return (
      <Notice tone="bad">
        <strong>The chain is broken.</strong> {data.problem}
      </Notice>
    );
  }
  return (
    <Notice tone="good">
      <div className="row spread chain">
        <p>
          <strong>{isWhole ? "The whole chain is intact." : "The last 24 hours of the chain are intact."}</strong> {counted(data.length ?? 0, "event")} sealed
          {data.unsealed > 0 && `, ${data.unsealed} not yet`}.
          {data.lastCheckpoint && (
            <>
              {" "}
              Signed <When at={data.lastCheckpoint.sealedAt} />, at <code title={data.lastCheckpoint.hash}>{data.lastCheckpoint.hash.slice(0, 12)}</code>.
            </>
          )}
        </p>
        <Button disabled={isFetching} onClick={() => (isWhole ? void refetch() : setWhole(true))}>
          Check the whole chain
        </Button>
      </div>
    </Notice>
  );
}
