import { MessageSquare } from "lucide-react";
import type { Schemas } from "../../api/client";
import { resource } from "./resource/pages";

export const slackApps = resource<Schemas["SlackApp"]>({
  path: "/api/slack-apps",
  label: "Slack",
  noun: "Slack app",
  icon: MessageSquare,
  about: "Let approvers approve and reject in Slack.",
  roles: ["auditor"],
  columns: {
    Workspace: ({ workspaceId }) => <code>{workspaceId}</code>,
    Channel: ({ channelId }) => channelId && <code>{channelId}</code>,
  },
  notes: { botToken: { secret: true }, appToken: { secret: true }, signingSecret: { secret: true } },
});
