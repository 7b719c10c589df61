import { ShieldHalf } from "lucide-react";
import type { Schemas } from "../../api/client";
import { Tags } from "./resource/Facts";
import { AGENTS, TOOL_NAMES } from "./resource/labels";
import { resource } from "./resource/pages";

export const guardrails = resource<Schemas["Guardrail"]>({
  path: "/api/guardrails",
  label: "Guardrails",
  noun: "guardrail",
  icon: ShieldHalf,
  about: "Block, redact, review or log what passes between people, agents and tools.",
  roles: ["auditor"],
  columns: {
    Detector: ({ detector }) => detector,
    Action: ({ action }) => action,
    Stages: ({ stages }) => <Tags of={stages} />,
    Agents: ({ agents }) => (agents?.length ? <Tags of={agents} /> : "All"),
  },
  notes: {
    agents: { oneOf: AGENTS },
    tools: { oneOf: TOOL_NAMES },
    approvalPolicy: { hint: "Who is asked, for the action ask or when a service answers ask." },
    kinds: { hint: "For personal-data. By default, all." },
    phoneRegions: { hint: "For personal-data. By default, US.", none: "Only numbers with a country code" },
    patterns: { hint: "For patterns. One on each line, in RE2." },
    maxCharacters: { hint: "For size." },
    url: { hint: "For classifier and service, like the headers and the timeout." },
    secret: { secret: true, hint: "For service, to sign with. Make one with: openssl rand -base64 32" },
  },
});
