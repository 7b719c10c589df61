import { KeyRound } from "lucide-react";
import type { Schemas } from "../../api/client";
import { When } from "../../ui/time";
import { Visible } from "../../ui/Visible";
import { resource } from "./resource/pages";

export const credentials = resource<Schemas["Credential"]>({
  path: "/api/credentials",
  label: "Credentials",
  noun: "credential",
  icon: KeyRound,
  about: "Keys that are filled in as a call leaves. A user’s own comes before an agent’s, and that before the default, unless the name is locked.",
  roles: ["auditor"],
  columns: {
    Agent: ({ agentId }) => <Visible text={agentId ?? "Any"} />,
    User: ({ userId }) => <Visible text={userId ?? "Anyone"} />,
    Locked: ({ locked }) => (locked ? "Yes" : ""),
    Changed: ({ updatedAt }) => <When at={updatedAt} />,
  },
  notes: {
    key: { fixed: true, hint: "Headers name it as {{secrets.KEY}}." },
    // A lock needs no value, since that may be in the environment.
    value: { secret: true, required: true, optional: ({ locked, value }) => Boolean(locked) && !value },
    agentId: { fixed: true, label: "Only for the agent" },
    userId: { fixed: true, label: "Only for the user" },
    accountId: { fixed: true, label: "Through the account" },
    locked: { label: "Lock this name", hint: "Users cannot store their own under it, and those that they have are not used." },
  },
  deleting: "Calls fall back to the next tier, or fail if none has this key.",
});
