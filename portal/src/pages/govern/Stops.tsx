import { OctagonX } from "lucide-react";
import { useState } from "react";
import type { Schemas } from "../../api/client";
import { useList } from "../../api/queries";
import { useMe } from "../../shell/me";
import { Badge } from "../../ui/Badge";
import { Button } from "../../ui/Button";
import { Page } from "../../ui/Page";
import { Notice } from "../../ui/states";
import { Paged, Table } from "../../ui/Table";
import { When } from "../../ui/time";
import { Visible } from "../../ui/Visible";
import { Delete } from "../configure/resource/actions";
import { within } from "../configure/resource/data";
import { Editor } from "../configure/resource/Editor";

type Stop = Schemas["Stop"];
const STOPS = "/api/stops";
const SCOPES = [
  { title: "Stop an agent", about: "Denies every call that it makes.", given: { toolId: null, tenant: false } },
  { title: "Stop a tool", about: "Denies it to every agent.", given: { agentId: null, tenant: false } },
  { title: "Stop everything", about: "Denies every call of every agent.", given: { agentId: null, toolId: null, tenant: true } },
];
const NOTES = { agentId: { required: true }, toolId: { required: true } };

const useStops = () => useList<Stop>(STOPS, {}, 30_000);
const covered = ({ agentId, toolId }: Stop) => (agentId ? `the agent ${agentId}` : toolId ? `the tool ${toolId}` : "everything");

export function StopCount() {
  const { length } = useStops().items;
  return length > 0 && <Badge tone="bad">{length} on</Badge>;
}

export function Stops() {
  const mayWrite = useMe().has("admin");
  const [scope, setScope] = useState<(typeof SCOPES)[number]>();
  const lift = (stop: Stop) => (
    <Delete verb="Lift" what={`the stop on ${covered(stop)}`} path={within(STOPS, stop.id)}>
      Its calls are allowed again, as grants and policies say. Those that were denied are not made.
    </Delete>
  );
  return (
    <Page title="Emergency stop" about="Denies calls from the next one on, approved or not. Those already sent finish.">
      {mayWrite && (
        <div className="scopes">
          {SCOPES.map((each) => (
            <div key={each.title} className="card stack tight">
              <Button kind="danger" onClick={() => setScope(each)}>
                <OctagonX aria-hidden /> {each.title}
              </Button>
              <p className="muted">{each.about}</p>
            </div>
          ))}
        </div>
      )}
      <Paged list={useStops()} empty={<Notice tone="good">Nothing is stopped.</Notice>}>
        {(stops) => (
          <Table
            items={stops}
            columns={{
              Stopped: (stop) => <Badge tone="bad">{covered(stop)}</Badge>,
              Reason: ({ reason }) => <Visible text={reason ?? ""} />,
              By: ({ ownerId }) => ownerId,
              Since: ({ createdAt }) => <When at={createdAt} />,
              ...(mayWrite && { Action: lift }),
            }}
          />
        )}
      </Paged>
      {scope && <Editor title={scope.title} verb="Stop now" path={STOPS} given={scope.given} notes={NOTES} onClose={() => setScope(undefined)} />}
    </Page>
  );
}
