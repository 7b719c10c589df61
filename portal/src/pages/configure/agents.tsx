import { Bot } from "lucide-react";
import type { Schemas } from "../../api/client";
import { Badge, Status } from "../../ui/Badge";
import { When } from "../../ui/time";
import { LatestScores } from "../scores/LatestScores";
import { DifferencesPage } from "../versions/Differences";
import { Versions } from "../versions/Versions";
import { Delete, Edit } from "./resource/actions";
import { useMayWrite, within, type Body } from "./resource/data";
import { resource } from "./resource/pages";
import { Part, Rows } from "./resource/Part";
import { SkillsOfAgent } from "./skills";

type Agent = Schemas["Agent"];
const PATH = "/api/agents";

export const LIFETIME = {
  Created: ({ createdAt }: Schemas["TokenView"]) => <When at={createdAt} />,
  Expires: ({ expiresAt }: Schemas["TokenView"]) => (expiresAt ? <When at={expiresAt} ahead="left" /> : "Never"),
};

function Keys({ item }: { item: Agent }) {
  const path = `${within(PATH, item.id)}/keys`;
  const mayWrite = useMayWrite(PATH, item.ownerId);
  const notes = { userId: { hint: "Whose its runs are. By default, yours." } };
  return (
    <Part title="Keys" about="For an agent that runs elsewhere and calls its tools over MCP." action={mayWrite && <Edit title="New key" path={path} notes={notes} />}>
      <Rows<Schemas["KeyView"]>
        path={path}
        columns={{ Key: ({ id }) => <code>{id}</code>, "Acts for": ({ userId }) => userId, ...LIFETIME }}
        action={mayWrite && (({ id }) => <Delete verb="Revoke" what="this key" path={within(path, id)} />)}
      />
    </Part>
  );
}

function Delegates({ item }: { item: Agent }) {
  const path = `${within(PATH, item.id)}/delegates`;
  const mayWrite = useMayWrite(PATH, item.ownerId);
  return (
    <Part title="Delegates" about="The agents that it may invoke." action={mayWrite && <Edit title="Add a delegate" path={path} />}>
      <Rows<Schemas["Delegate"]>
        path={path}
        columns={{ Agent: ({ agentId }) => agentId, Status: ({ status }) => <Status of={status} /> }}
        action={mayWrite && (({ id, agentId }) => <Delete verb="Remove" what={agentId} path={within("/api/delegates", id)} />)}
      />
    </Part>
  );
}

const HOSTED = { applies: ({ manifest }: Body) => !manifest };

export const agents = resource<Agent>({
  path: PATH,
  label: "Agents",
  noun: "agent",
  icon: Bot,
  about: "Where each agent runs, and how far it is trusted.",
  roles: ["developer", "auditor"],
  columns: {
    Trust: (agent) => <Badge>{agent.riskClassification}</Badge>,
    Address: (agent) => (agent.manifest ? `Manifest (${String(agent.manifest.kind)})` : <code className="breaks">{agent.agUiUrl ?? agent.a2aUrl}</code>),
    Owner: (agent) => agent.ownerId,
    Changed: (agent) => <When at={agent.updatedAt} />,
  },
  notes: {
    agUiUrl: HOSTED,
    a2aUrl: HOSTED,
    headers: HOSTED,
    manifest: { hint: "In place of an address. Importing the file also asks for its tools.", folded: true, applies: ({ hasAddress }) => !hasAddress },
    keyAddresses: { label: "Addresses that get a model's key", applies: ({ manifest }) => Boolean(manifest) },
    riskClassification: {
      hint: "A supervised agent needs approval for all but read-only tools, a semi-autonomous one for high and critical, an autonomous one for critical.",
    },
  },
  parts: [Versions, LatestScores, SkillsOfAgent, Delegates, Keys],
  beneath: { differences: DifferencesPage },
  deleting: "Its grants, delegates, keys, evaluations and releases go with it. Its runs stay.",
});
