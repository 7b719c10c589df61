import { useEffect, useRef, useState } from "react";
import { api, client, type Schemas } from "../../api/client";
import { Badge } from "../../ui/Badge";
import { Button } from "../../ui/Button";
import { Confirm } from "../../ui/Confirm";
import { Failure, Loaded } from "../../ui/states";
import { Table, type Columns } from "../../ui/Table";
import { When } from "../../ui/time";
import { useMayWrite } from "../configure/resource/data";
import { Part } from "../configure/resource/Part";
import { AGENTS, useMayInspect, type Agent } from "./agent";
import { VersionOf } from "./VersionOf";

type Container = Schemas["ContainerView"];

const REFRESH_MS = 3000;

export function Containers({ item }: { item: Agent }) {
  return useMayInspect(item) && <Listed agent={item} />;
}

function Listed({ agent }: { agent: Agent }) {
  const mayWrite = useMayWrite(AGENTS, agent.ownerId);
  const [chosen, setChosen] = useState<number>();
  const query = api.useQuery("get", "/api/agents/{id}/containers", { params: { path: { id: agent.id } } }, {
    refetchInterval: ({ state }) => Boolean(agent.container ?? state.data?.items.length) && REFRESH_MS,
  });
  const items = query.data?.items ?? [];
  // An agent with an address also has containers while a release moves it to or from one.
  if (!agent.container && !items.length && !query.error) return null;
  const shown = items.find(({ version }) => version === (chosen ?? agent.version)) ?? items[0];
  const columns: Columns<Container> = {
    Version: ({ version }) => <VersionOf agent={agent} version={version} />,
    Image: ({ image }) => <code className="breaks">{image}</code>,
    State: ({ state, exitCode }) => (
      <Badge tone={state === "running" ? "good" : exitCode ? "bad" : "plain"}>{state !== "running" && exitCode ? `${state}, with ${exitCode}` : state}</Badge>
    ),
    Started: ({ startedAt }) => startedAt && <When at={startedAt} />,
    ...((mayWrite || items.length > 1) && {
      Action: (container: Container) => (
        <div className="row">
          {mayWrite && <Switch agentId={agent.id} container={container} />}
          {container.version !== shown?.version && (
            <Button aria-label={`Output of version ${container.version}`} onClick={() => setChosen(container.version)}>
              Output
            </Button>
          )}
        </div>
      ),
    }),
  };
  return (
    <Part title="Containers" about="Each version has its own, which stays until its runs have ended.">
      <Loaded query={query}>
        {() => (items.length ? <Table items={items.map((each) => ({ ...each, id: each.version }))} columns={columns} /> : <p className="card muted">None.</p>)}
      </Loaded>
      {shown && <Output key={shown.version} id={agent.id} version={shown.version} />}
    </Part>
  );
}

function Switch({ agentId, container: { version, state } }: { agentId: string; container: Container }) {
  const path = { params: { path: { id: agentId, version } } };
  const start = api.useMutation("post", "/api/agents/{id}/containers/{version}/start");
  if (state === "running") {
    const stop = () => client.POST("/api/agents/{id}/containers/{version}/stop", path);
    return (
      <Confirm label="Stop" name={`Stop version ${version}`} question={`Stop the container of version ${version}?`} verb="Stop" act={stop}>
        <p>Runs on this version fail, unless it is started again in time.</p>
      </Confirm>
    );
  }
  return (
    <>
      <Button aria-label={`Start version ${version}`} disabled={start.isPending} onClick={() => start.mutate(path)}>
        Start
      </Button>
      <Failure error={start.error} />
    </>
  );
}

function Output(path: { id: string; version: number }) {
  const query = api.useQuery("get", "/api/agents/{id}/containers/{version}/logs", { params: { path } }, { refetchInterval: REFRESH_MS });
  const box = useRef<HTMLPreElement>(null);
  // Stay scrolled to the bottom, unless the user has scrolled up.
  const isAtEnd = useRef(true);
  useEffect(() => {
    if (isAtEnd.current) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [query.data]);
  return (
    <div className="card stack tight">
      <h3>Last output of version {path.version}</h3>
      <Loaded query={query}>
        {({ items }) => (
          <pre ref={box} className="output" tabIndex={0} onScroll={({ currentTarget: it }) => void (isAtEnd.current = it.scrollHeight - it.scrollTop - it.clientHeight < 8)}>
            {items.map(({ at, text }, n) => (
              <div key={n}>
                <time className="muted" dateTime={at} title={new Date(at).toLocaleString()}>
                  {new Date(at).toLocaleTimeString("en-GB")}
                </time>{" "}
                <bdi>{text}</bdi>
              </div>
            ))}
            {!items.length && "It has printed nothing."}
          </pre>
        )}
      </Loaded>
    </div>
  );
}
