import { useMutation } from "@tanstack/react-query";
import { Wrench } from "lucide-react";
import type { Schemas } from "../../api/client";
import { useMe } from "../../shell/me";
import { Status } from "../../ui/Badge";
import { Button } from "../../ui/Button";
import { Failure, Notice } from "../../ui/states";
import { Visible } from "../../ui/Visible";
import { Delete, Edit } from "./resource/actions";
import { ask, useMayWrite, within } from "./resource/data";
import { Tags } from "./resource/Facts";
import { Check } from "./resource/Fields";
import type { ControlProps, Source } from "./resource/labels";
import { resource } from "./resource/pages";
import { Part, Rows } from "./resource/Part";
import { ArgumentKinds, TRUST, TrustedResult } from "./toolControls";

type Tool = Schemas["Tool"];
const PATH = "/api/tools";
const ENDPOINTS: Source = { path: "/api/mcp-servers", one: "a server", by: "name", spell: (name) => `mcp://${name}/` };
const IN_CALLER = "The agent’s own program";

export const usualPermissions = (tool: Tool) => ["read", "execute", ...(tool.category === "write" ? ["write"] : [])];

function RunsIn({ hint, value, onChange }: ControlProps) {
  return <Check label="Runs in the caller" hint={hint} checked={Boolean(value)} onChange={(on) => onChange(on ? "caller" : undefined)} />;
}

function Grants({ item }: { item: Tool }) {
  const path = `${within(PATH, item.id)}/grants`;
  const mayWrite = useMayWrite("/api/grants");
  const add = <Edit title="Grant to an agent" path={path} suggested={{ permissions: usualPermissions(item) }} />;
  return (
    <Part title="Grants" about="The agents that may use it." action={mayWrite && add}>
      <Rows<Schemas["Grant"]>
        path={path}
        columns={{
          Agent: ({ agentId }) => agentId,
          Permissions: ({ permissions }) => <Tags of={permissions} />,
          Approval: ({ conditions }) => conditions?.approvalPolicy ?? (conditions?.requireApproval ? "Always" : "By risk and policy"),
          "Rate limit": ({ conditions }) => (conditions?.rateLimit ? `${conditions.rateLimit.calls} in ${conditions.rateLimit.perSeconds} s` : "None"),
          Status: ({ status }) => <Status of={status} />,
        }}
        action={mayWrite && (({ id, agentId }) => <Delete verb="Revoke" what={`the grant of ${agentId}`} path={within("/api/grants", id)} />)}
      />
    </Part>
  );
}

function Definition({ item }: { item: Tool }) {
  const accept = useMutation({ mutationFn: () => ask("POST", `${within(PATH, item.id)}/accept-schema`) });
  if (!useMe().has("admin") || !item.mcpEndpoint || item.mcpEndpoint.startsWith("mcp://orchestrator/memory_")) return null;
  const action = (
    <Button disabled={accept.isPending} onClick={() => accept.mutate()}>
      Accept the server’s definition
    </Button>
  );
  return (
    <Part title="Definition" about="A server cannot change a tool’s description or schema until you accept it." action={action}>
      <Failure error={accept.error} />
      {accept.isSuccess && <Notice tone="good">Accepted. What you have set yourself still comes first.</Notice>}
    </Part>
  );
}

export const tools = resource<Tool>({
  path: PATH,
  label: "Tools",
  noun: "tool",
  icon: Wrench,
  about: "What agents can be granted, and how risky each is.",
  roles: ["developer", "auditor"],
  columns: {
    Risk: (tool) => <Status of={tool.riskLevel ?? "medium"} />,
    Category: (tool) => tool.category,
    Tags: (tool) => <Tags of={tool.tags} />,
    Endpoint: (tool) =>
      tool.runsIn ? (
        IN_CALLER
      ) : (
        <code className="breaks">
          <Visible text={tool.http ? `${tool.http.method ?? "GET"} ${tool.http.url}` : (tool.mcpEndpoint ?? "")} />
        </code>
      ),
  },
  notes: {
    name: { fixed: true },
    mcpEndpoint: { suggests: ENDPOINTS, hint: "mcp://SERVER/TOOL, or mcp://SERVER#resources or #prompts for all of those. Leave it empty for an HTTP tool, or one that runs in the caller." },
    runsIn: { hint: "The caller asks, runs the tool itself and reports the result. This binds only a program that cooperates.", Control: RunsIn, show: () => IN_CALLER },
    http: { hint: "One HTTP request, in place of an MCP endpoint." },
    headers: { hint: "One “Name: value” on each line. They stay visible, so write a key as {{secrets.NAME}}." },
    inputSchema: { hint: "Left empty, the server’s is taken. A tool that runs in the caller needs one." },
    category: { hint: "read-only makes it safe to repeat; write needs the write permission." },
    idempotent: { hint: "Calling it twice does no more than calling it once." },
    tags: { hint: "Such as production. A policy reads them as resource.tags." },
    argumentKinds: {
      label: "Kinds of argument",
      hint: "With a kind, a policy can see an argument’s folders, hosts, mail domains, programs or tables.",
      Control: ArgumentKinds,
      show: (kinds: object) => <Tags of={Object.entries(kinds).map((pair) => pair.join(": "))} />,
    },
    baseDirectory: { hint: "Where the tool’s relative paths start, such as /data. Without it, a rule about paths denies a relative one." },
    trustedResult: {
      hint: "Trust only what no outsider can write. An argument whose value comes from a trusted part is not in context.untrustedArgs.",
      Control: TrustedResult,
      show: (trusted: boolean | string[]) => (Array.isArray(trusted) ? <Tags of={trusted} /> : trusted ? TRUST.all : TRUST.none),
    },
  },
  parts: [Grants, Definition],
  deleting: "Its grants go with it.",
});
