import { Badge } from "../../ui/Badge";
import type { Agent } from "./agent";

/** Shows a version's number, and whether it receives traffic. */
export function VersionOf({ agent, version }: { agent: Agent; version: number }) {
  return (
    <span className="row">
      <strong>{version}</strong>
      {version === agent.version && (agent.hasAddress ? <Badge tone="good">live</Badge> : <Badge>current</Badge>)}
      {version === agent.canaryVersion && <Badge tone="accent">canary</Badge>}
    </span>
  );
}
