import { client } from "../../api/client";
import { Confirm } from "../../ui/Confirm";
import { Loaded } from "../../ui/states";
import type { Agent } from "./agent";
import { Changes } from "./Changes";
import { useDifferences } from "./Differences";

// Always names the version, so that the rollback does what the dialog said.
const rollBack = (id: string, version: number) => client.POST("/api/agents/{id}/rollback", { params: { path: { id } }, body: { version } });

export function Rollback({ agent, to }: { agent: Agent; to: number }) {
  const [verb, what] = to < agent.version ? ["Roll back", `Roll back to version ${to}`] : ["Restore", `Restore version ${to}`];
  return (
    <Confirm kind="plain" label={verb} name={what} question={`${what}?`} verb={verb} act={() => rollBack(agent.id, to)}>
      <p>
        It replaces version {agent.version} at once, and ends any release that is under way. Runs that have begun keep their
        version. Grants, delegates and skills stay as they are.
      </p>
      <Undone agent={agent} to={to} />
    </Confirm>
  );
}

function Undone({ agent, to }: { agent: Agent; to: number }) {
  return (
    <Loaded query={useDifferences(agent.id, agent.version, to)}>
      {({ rights, others }) => <Changes of={[...rights.filter(({ path }) => !/^(grants|delegates)\b/.test(path)), ...others]} />}
    </Loaded>
  );
}

export function EndCanary({ agent }: { agent: Agent }) {
  return (
    <Confirm label="End the canary" question="End the canary?" verb="Roll back" act={() => rollBack(agent.id, agent.version)}>
      <p>Its release ends, and every new run goes to version {agent.version}. Runs that have begun keep their version.</p>
    </Confirm>
  );
}
