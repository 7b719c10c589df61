import { useQuery } from "@tanstack/react-query";
import { RadioTower } from "lucide-react";
import type { Schemas } from "../../api/client";
import { Badge } from "../../ui/Badge";
import { Loaded } from "../../ui/states";
import { When } from "../../ui/time";
import { ask, within } from "./resource/data";
import { counted, labelOf } from "./resource/labels";
import { resource } from "./resource/pages";
import { Part } from "./resource/Part";

type Stream = Schemas["AuditStream"];
type Progress = Schemas["AuditStreamProgress"];
const PATH = "/api/audit-streams";
const BEHIND_SECONDS = 10;

function useProgress({ id }: Stream) {
  const path = `${within(PATH, id)}/progress`;
  return useQuery({ queryKey: ["one", path], queryFn: () => ask<Progress>("GET", path), refetchInterval: 2000 });
}

function State({ item }: { item: Stream }) {
  const progress = useProgress(item).data;
  if (!progress) return null;
  if (progress.failures) return <Badge tone="bad">failing</Badge>;
  if (progress.rejected) return <Badge tone="bad">events dropped</Badge>;
  return progress.lagSeconds > BEHIND_SECONDS ? <Badge tone="warn">behind</Badge> : <Badge tone="good">up to date</Badge>;
}

function Delivery({ item }: { item: Stream }) {
  const query = useProgress(item);
  return (
    <Part title="Delivery" about={`To ${item.origin}, in the order of the audit chain.`} action={<State item={item} />}>
      <Loaded query={query}>
        {({ position, lagEvents, lastDeliveredAt, lastError, lastErrorAt, nextAttemptAt, rejected, rejectedFrom }) => (
          <div className="card">
            <dl className="facts settings">
              <dt>Position</dt>
              <dd>{position.toLocaleString("en")}</dd>
              <dt>Waiting</dt>
              <dd>{counted(lagEvents, "event")}</dd>
              <dt>Last delivery</dt>
              <dd>{lastDeliveredAt ? <When at={lastDeliveredAt} /> : "None yet"}</dd>
              {lastErrorAt && (
                <>
                  <dt>Last error</dt>
                  <dd>
                    <When at={lastErrorAt} />: {lastError?.replace(/`(\w+)`/g, (_, field: string) => labelOf(field))}
                  </dd>
                </>
              )}
              {nextAttemptAt && (
                <>
                  <dt>Next attempt</dt>
                  <dd>
                    <When at={nextAttemptAt} />
                  </dd>
                </>
              )}
              {rejected > 0 && (
                <>
                  <dt>Dropped by the receiver</dt>
                  <dd>
                    {counted(rejected, "event")}, at position {rejectedFrom} or later
                  </dd>
                </>
              )}
            </dl>
          </div>
        )}
      </Loaded>
    </Part>
  );
}

export const auditStreams = resource<Stream>({
  path: PATH,
  label: "Audit streams",
  noun: "audit stream",
  icon: RadioTower,
  about: "Send the audit trail to your SIEM, as OCSF events.",
  roles: ["auditor"],
  columns: {
    Receiver: ({ origin }) => <code className="breaks">{origin}</code>,
    Format: ({ format }) => format,
    State: (item) => <State item={item} />,
  },
  notes: { url: { required: true }, startAt: { fixed: true } },
  parts: [Delivery],
  deleting: "Events that still wait are not sent. They stay in the audit trail.",
});
