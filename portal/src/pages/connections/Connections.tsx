import "./connections.css";
import { Link, useSearchParams } from "react-router";
import { api, type Schemas } from "../../api/client";
import { useList } from "../../api/queries";
import { useMe } from "../../shell/me";
import { Badge } from "../../ui/Badge";
import { Page } from "../../ui/Page";
import { Loaded } from "../../ui/states";
import { Paged, Table, type Columns } from "../../ui/Table";
import { When } from "../../ui/time";
import { Visible } from "../../ui/Visible";
import { Delete } from "../configure/resource/actions";
import { within } from "../configure/resource/data";
import { Tags } from "../configure/resource/Facts";
import { Part } from "../configure/resource/Part";
import { Arrival } from "./Arrival";
import { ClientName } from "./ClientName";
import { Connect } from "./Connect";

type Client = Schemas["ClientConnectionView"];
type Account = Schemas["Connection"];
type Server = Schemas["ConnectableServer"];

export function Connections() {
  const me = useMe();
  const everyones = useSearchParams()[0].get("view") === "all" && me.has("auditor");
  const servers = api.useQuery("get", "/api/connections/servers");
  const views = me.has("auditor") && (
    <nav className="views" aria-label="Views">
      <Link to="/connections" aria-current={!everyones}>
        Mine
      </Link>
      <Link to="/connections?view=all" aria-current={everyones}>
        Everyone’s
      </Link>
    </nav>
  );
  return (
    <Page title="Connections" about="The clients that act in your name, and the servers that agents call as you." actions={views}>
      <Loaded query={servers}>{({ items }) => <Arrival servers={items} />}</Loaded>
      <Clients everyones={everyones} />
      <Accounts everyones={everyones} />
      {!everyones && <Unconnected servers={servers.data?.items.filter(({ connected }) => !connected) ?? []} />}
    </Page>
  );
}

function Clients({ everyones }: { everyones: boolean }) {
  const me = useMe();
  const list = useList<Client>("/api/client-connections", { userId: everyones ? null : me.id });
  const columns: Columns<Client> = {
    Client: (each) => <ClientName of={each} />,
    ...(everyones && { User: ({ userId }) => <Visible text={userId} /> }),
    Agent: ({ agentId }) => agentId,
    "Sent to": ({ redirectTarget }) => <Visible text={redirectTarget} />,
    Since: ({ createdAt }) => <When at={createdAt} />,
    Action: ({ id, userId }) =>
      (me.has("admin") || userId === me.id) && (
        <Delete verb="Revoke" what="this client" path={within("/api/client-connections", id)}>
          It loses access at once, and must be allowed again to get it back.
        </Delete>
      ),
  };
  return (
    <Part title="Clients" about="Programs such as Claude, ChatGPT, Cursor or VS Code that may use an agent’s tools.">
      <Paged list={list} empty={<p className="muted">No client has been allowed.</p>}>
        {(items) => <Table items={items} columns={columns} />}
      </Paged>
    </Part>
  );
}

function Accounts({ everyones }: { everyones: boolean }) {
  const me = useMe();
  const list = useList<Account>("/api/connections", { all: everyones || null });
  const columns: Columns<Account> = {
    Server: ({ server }) => <Visible text={server} />,
    For: ({ per, userId, accountId }) => (per === "tenant" ? "Everyone" : <Visible text={[...new Set([accountId, userId])].filter(Boolean).join(", for ")} />),
    Status: ({ status }) => (status === "connected" ? <Badge tone="good">connected</Badge> : <Badge tone="warn">needs consent</Badge>),
    Scopes: ({ scopes }) => <Tags of={scopes} />,
    Since: ({ createdAt }) => <When at={createdAt} />,
    Action: ({ id, accountId, server }) =>
      (me.has("admin") || accountId === me.id) && (
        <Delete verb="Revoke" what={`the connection to ${server}`} path={within("/api/connections", id)}>
          Its tokens are deleted. The next call that needs them waits until the server is connected again.
        </Delete>
      ),
  };
  return (
    <Part title="Servers" about="Accounts at MCP servers that use OAuth.">
      <Paged list={list} empty={<p className="muted">No server has been connected.</p>}>
        {(items) => <Table items={items} columns={columns} />}
      </Paged>
    </Part>
  );
}

function Unconnected({ servers }: { servers: Server[] }) {
  if (!servers.length) return null;
  const columns: Columns<Server & { id: string }> = {
    Server: ({ name }) => <Visible text={name} />,
    For: ({ per }) => (per === "tenant" ? "Everyone" : "You"),
    Action: ({ name }) => <Connect server={name} name={`Connect ${name}`} />,
  };
  return (
    <Part title="Not connected" about="Connect ahead of time, or when a run asks you to.">
      <Table items={servers.map((server) => ({ ...server, id: server.name }))} columns={columns} />
    </Part>
  );
}
