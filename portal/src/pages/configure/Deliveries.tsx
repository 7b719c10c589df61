import { useMutation } from "@tanstack/react-query";
import type { Schemas } from "../../api/client";
import { useMe } from "../../shell/me";
import { Badge, Status } from "../../ui/Badge";
import { Button } from "../../ui/Button";
import { Failure } from "../../ui/states";
import { When } from "../../ui/time";
import { Visible } from "../../ui/Visible";
import { ask } from "./resource/data";
import { Part, Rows } from "./resource/Part";

type Delivery = Schemas["DeliveryView"];

function Subject({ event: { type, data } }: Delivery) {
  const { recipient, messages } = data as { recipient?: string; messages?: unknown[] };
  if (!recipient) return <code>{type}</code>;
  const count = messages?.length ?? 0;
  const what = count ? `${count} ${count === 1 ? "request" : "requests"}` : "A test";
  return <Visible text={`${what} to ${recipient.slice(recipient.indexOf(":") + 1)}`} />;
}

/** The delivery log of the webhook or channel at `path`. */
export function Deliveries({ path, about }: { path: string; about: string }) {
  const test = useMutation({ mutationFn: () => ask("POST", `${path}/test`) });
  const action = useMe().has("admin") && <Button onClick={() => test.mutate()}>Send a test</Button>;
  return (
    <Part title="Deliveries" about={about} action={action}>
      <Failure error={test.error} />
      <Rows<Delivery>
        path={`${path}/deliveries`}
        refetchInterval={3000}
        columns={{
          Event: (delivery) => <Subject {...delivery} />,
          Status: ({ status }) => (status === "delivered" ? <Badge tone="good">delivered</Badge> : <Status of={status} />),
          Attempts: ({ attempts }) => attempts,
          "Last answer": ({ lastError, lastStatusCode }) => [lastStatusCode, lastError].filter(Boolean).join(" "),
          Created: ({ createdAt }) => <When at={createdAt} />,
        }}
      />
    </Part>
  );
}
