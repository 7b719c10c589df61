import { MessageSquare } from "lucide-react";
import type { Schemas } from "../../api/client";
import { Deliveries } from "./Deliveries";
import { within } from "./resource/data";
import { resource } from "./resource/pages";

type SlackApp = Schemas["SlackApp"];
const PATH = "/api/slack-apps";

function Log({ item }: { item: SlackApp }) {
  return <Deliveries path={within(PATH, item.id)} about="Newest first. A test goes to you, if you are linked." />;
}

export const slackApps = resource<SlackApp>({
  path: PATH,
  label: "Slack",
  noun: "Slack app",
  icon: MessageSquare,
  about: "Let approvers approve and reject in Slack.",
  roles: ["auditor"],
  columns: {
    Workspace: ({ workspaceId }) => <code>{workspaceId}</code>,
    Channel: ({ channelId }) => channelId && <code>{channelId}</code>,
  },
  notes: {
    botToken: { secret: true },
    appToken: { secret: true },
    signingSecret: { secret: true },
    members: { hint: "One “user: member ID” on each line, such as “admin: U0123ABCD”." },
    apiUrl: { label: "API address" },
  },
  parts: [Log],
  deleting: "Its messages stay in Slack as they are, and their buttons stop working.",
});
