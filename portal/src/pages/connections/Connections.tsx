import "./connections.css";
import { Link, useSearchParams } from "react-router";
import { type Schemas } from "../../api/client";
import { useList } from "../../api/queries";
import { useMe } from "../../shell/me";
import { Page } from "../../ui/Page";
import { Paged, Table, type Columns } from "../../ui/Table";
import { When } from "../../ui/time";
import { Visible } from "../../ui/Visible";
import { Delete } from "../configure/resource/actions";
import { within } from "../configure/resource/data";
import { Part } from "../configure/resource/Part";
import { ClientName } from "./ClientName";

type Client = Schemas["ClientConnectionView"];

export function Connections() {
  const me = useMe();
  const everyones = useSearchParams()[0].get("view") === "all" && me.has("auditor");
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
      <Clients everyones={everyones} />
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
