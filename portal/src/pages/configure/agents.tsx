import { Bot } from "lucide-react";
import type { Schemas } from "../../api/client";
import { Badge, Status } from "../../ui/Badge";
import { CopyButton } from "../../ui/CopyButton";
import { When } from "../../ui/time";
import { LatestScores } from "../scores/LatestScores";
import { Containers } from "../versions/Containers";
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
    <Part title="Keys" about="For an agent that runs elsewhere and asks before it runs its own functions or calls tools over MCP." action={mayWrite && <Edit title="New key" path={path} notes={notes} />}>
      <Rows<Schemas["KeyView"]>
        path={path}
        columns={{ Key: ({ id }) => <code>{id}</code>, "Acts for": ({ userId }) => userId, ...LIFETIME }}
        action={mayWrite && (({ id }) => <Delete verb="Revoke" what="this key" path={within(path, id)} />)}
      />
    </Part>
  );
}

function ClientAddress({ item }: { item: Agent }) {
  const address = `${location.origin}/mcp/${item.id}`;
  return (
    <Part title="Address for MCP clients" about="People paste it into Claude, ChatGPT, Cursor or VS Code, sign in, and use this agent’s tools.">
      {item.allowedUsers ? (
        <div className="card row spread">
          <code className="breaks">{address}</code>
          <CopyButton text={address} />
        </div>
      ) : (
        <p className="card muted">Closed. It opens once you say who may use this agent.</p>
      )}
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

// An agent has an address, a manifest or a container. The form shows only that kind's fields.
const ADDRESS = { applies: ({ manifest, container }: Body) => !manifest && !container };
const hasNone = ({ hasAddress }: Body) => !hasAddress;

export const agents = resource<Agent>({
  path: PATH,
  label: "Agents",
  noun: "agent",
  icon: Bot,
  about: "Where each agent runs, and how far it is trusted.",
  roles: ["developer", "auditor"],
  columns: {
    Trust: (agent) => <Badge>{agent.riskClassification}</Badge>,
    Address: (agent) => (agent.manifest ? `Manifest (${String(agent.manifest.kind)})` : <code className="breaks">{agent.agUiUrl ?? agent.a2aUrl ?? agent.container?.image}</code>),
    Owner: (agent) => agent.ownerId,
    Changed: (agent) => <When at={agent.updatedAt} />,
  },
  notes: {
    agUiUrl: ADDRESS,
    a2aUrl: ADDRESS,
    headers: { applies: ({ manifest }) => !manifest },
    container: { hint: "In place of an address: an image that the orchestrator runs.", applies: hasNone },
    env: { label: "Environment", hint: "One “NAME: value” on each line. Write a secret as {{secrets.NAME}}." },
    memoryMb: { label: "Memory (MB)" },
    cpus: { label: "CPUs" },
    manifest: { hint: "In place of an address. Importing the file also asks for its tools.", folded: true, applies: hasNone },
    keyAddresses: { label: "Addresses that get a model's key", applies: ({ manifest }) => Boolean(manifest) },
    unreviewedAddresses: { applies: () => false },
    tags: { hint: "A policy reads them as principal.tags. A change takes effect once an administrator makes or approves it." },
    trustUserMessage: {
      label: "Trust the user’s message",
      hint: "Values in the message that its program sends with a call count as the user’s own. Only an administrator sets this.",
    },
    toolListing: { hint: "What MCP clients are shown: every tool, or two that search and call. “auto” searches when there are over 100." },
    riskClassification: {
      hint: "A supervised agent needs approval for all but read-only tools, a semi-autonomous one for high and critical, an autonomous one for critical.",
    },
  },
  parts: [Versions, Containers, LatestScores, SkillsOfAgent, Delegates, ClientAddress, Keys],
  beneath: { differences: DifferencesPage },
  deleting: "Its grants, delegates, keys, evaluations and releases go with it. Its runs stay.",
});
