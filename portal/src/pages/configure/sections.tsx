import "./configure.css";
import { GitPullRequestArrow, Grid3x3 } from "lucide-react";
import type { Section } from "../../shell/section";
import { Access } from "./Access";
import { agents } from "./agents";
import { auditStreams } from "./auditStreams";
import { budgets, prices } from "./budgets";
import { credentials } from "./credentials";
import { guardrails } from "./guardrails";
import { mailServers } from "./mail";
import { approvalPolicies, identityProviders, users } from "./people";
import { Requests } from "./Requests";
import { schedules } from "./schedules";
import { servers } from "./servers";
import { skills } from "./skills";
import { slackApps } from "./slack";
import { tools } from "./tools";
import { totals } from "./totals";
import { webhooks } from "./webhooks";

const group = "Configure";

export const sections: Section[] = [
  agents,
  schedules,
  skills,
  servers,
  tools,
  { label: "Access", icon: Grid3x3, group, roles: ["developer", "auditor"], pages: { "/admin/access": Access } },
  { label: "Requests", icon: GitPullRequestArrow, group, roles: ["admin"], pages: { "/admin/requests": Requests } },
  approvalPolicies,
  totals,
  budgets,
  prices,
  guardrails,
  users,
  identityProviders,
  credentials,
  mailServers,
  slackApps,
  webhooks,
  auditStreams,
];
