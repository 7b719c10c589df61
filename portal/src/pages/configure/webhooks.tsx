import { Webhook as WebhookIcon } from "lucide-react";
import type { Schemas } from "../../api/client";
import { Badge } from "../../ui/Badge";
import { Deliveries } from "./Deliveries";
import { within } from "./resource/data";
import { Tags } from "./resource/Facts";
import { resource } from "./resource/pages";

type Webhook = Schemas["Webhook"];
const PATH = "/api/webhooks";

function Log({ item }: { item: Webhook }) {
  return <Deliveries path={within(PATH, item.id)} about={`To ${item.origin}, newest first.`} />;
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
  parts: [Log],
});
