import { Mail } from "lucide-react";
import type { Schemas } from "../../api/client";
import { Deliveries } from "./Deliveries";
import { within } from "./resource/data";
import { resource } from "./resource/pages";

type MailServer = Schemas["MailServer"];
const PATH = "/api/mail-servers";

function Log({ item }: { item: MailServer }) {
  return <Deliveries path={within(PATH, item.id)} about="Newest first. A test goes to your own address." />;
}

export const mailServers = resource<MailServer>({
  path: PATH,
  label: "E-mail",
  noun: "mail server",
  icon: Mail,
  about: "Tell approvers by e-mail when a request waits for them.",
  roles: ["auditor"],
  columns: {
    Host: ({ host }) => <code className="breaks">{host}</code>,
    Security: ({ security }) => security,
    Sender: ({ sender }) => <span className="breaks">{sender}</span>,
  },
  notes: {
    caCertificate: { label: "CA certificate" },
    password: { secret: true },
    sender: { hint: "The address that the mail comes from." },
  },
  parts: [Log],
  deleting: "Nobody is told by e-mail any more.",
});
