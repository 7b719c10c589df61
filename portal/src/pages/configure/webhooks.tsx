import { useMutation } from "@tanstack/react-query";
import { Webhook as WebhookIcon } from "lucide-react";
import type { Schemas } from "../../api/client";
import { useMe } from "../../shell/me";
import { Badge, Status } from "../../ui/Badge";
import { Button } from "../../ui/Button";
import { Failure } from "../../ui/states";
import { When } from "../../ui/time";
import { ask, within } from "./resource/data";
import { Tags } from "./resource/Facts";
import { resource } from "./resource/pages";
import { Part, Rows } from "./resource/Part";

type Webhook = Schemas["Webhook"];
const PATH = "/api/webhooks";

function Deliveries({ item }: { item: Webhook }) {
  const path = within(PATH, item.id);
  const test = useMutation({ mutationFn: () => ask("POST", `${path}/test`) });
  const action = useMe().has("admin") && <Button onClick={() => test.mutate()}>Send a test</Button>;
  return (
    <Part title="Deliveries" about={`To ${item.origin}, newest first.`} action={action}>
      <Failure error={test.error} />
      <Rows<Schemas["DeliveryView"]>
        path={`${path}/deliveries`}
        refetchInterval={3000}
        columns={{
          Event: ({ event }) => <code>{event.type}</code>,
          Status: ({ status }) => (status === "delivered" ? <Badge tone="good">delivered</Badge> : <Status of={status} />),
          Attempts: ({ attempts }) => attempts,
          "Last answer": ({ lastError, lastStatusCode }) => lastError ?? lastStatusCode,
          Created: ({ createdAt }) => <When at={createdAt} />,
        }}
      />
    </Part>
  );
}

export const webhooks = resource<Webhook>({
  path: PATH,
  label: "Webhooks",
  noun: "webhook",
  icon: WebhookIcon,
  about: "Tell Slack or your own systems when something waits or ends.",
  roles: ["auditor"],
  columns: {
    Receiver: ({ origin, goneAt }) => (
      <>
        <code className="breaks">{origin}</code> {goneAt && <Badge tone="bad">gone</Badge>}
      </>
    ),
    Format: ({ format }) => format,
    Events: ({ events }) => <Tags of={events} />,
  },
  notes: { url: { required: true }, secret: { secret: true, hint: "Signs each delivery. Left empty, one is made for you." } },
  parts: [Deliveries],
});
