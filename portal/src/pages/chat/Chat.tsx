import "./chat.css";
import { Bot, MessagesSquare } from "lucide-react";
import { useState } from "react";
import { Link, NavLink, useParams } from "react-router";
import { api, type Schemas } from "../../api/client";
import { useList } from "../../api/queries";
import { useMe } from "../../shell/me";
import { Page } from "../../ui/Page";
import { Empty, Loaded } from "../../ui/states";
import { Paged } from "../../ui/Table";
import { When } from "../../ui/time";
import { Conversation } from "./Conversation";

export default function Chat() {
  const { agentId, sessionId } = useParams();
  return (
    <div className={`chat ${(agentId ?? sessionId) ? "talking" : ""}`}>
      {sessionId ? <ExistingSession id={sessionId} /> : agentId ? <NewSession agentId={agentId} /> : <Agents />}
      <PastSessions />
    </div>
  );
}

function NewSession({ agentId }: { agentId: string }) {
  return <Conversation key={agentId} agentId={agentId} />;
}

function ExistingSession({ id }: { id: string }) {
  const query = api.useQuery("get", "/api/sessions/{id}", { params: { path: { id } } });
  if (query.data) return <Conversation key={id} agentId={query.data.agentId} session={query.data} />;
  return (
    <Page title="Chat" narrow>
      <Loaded query={query}>{() => null}</Loaded>
    </Page>
  );
}

function Agents() {
  const list = useList<Schemas["Agent"]>("/api/agents", { limit: 1000 });
  const [wanted, setWanted] = useState("");
  // An agent without an address cannot chat. It only calls tools through the MCP endpoint.
  const items = list.items.filter(({ hasAddress }) => hasAddress);
  const found = items.filter(({ name, description }) =>
    `${name} ${description ?? ""}`.toLowerCase().includes(wanted.trim().toLowerCase()),
  );
  const search = items.length > 6 && (
    <input
      type="search"
      aria-label="Find an agent"
      placeholder="Find an agent"
      onChange={({ target }) => setWanted(target.value)}
    />
  );
  const none = (
    <Empty icon={MessagesSquare} title="There is no agent to talk to yet">
      A developer adds one with <code>agentic register</code>.
    </Empty>
  );
  return (
    <Page title="Chat" about="Choose an agent to talk to." actions={search} narrow>
      <Paged list={{ ...list, items }} empty={none}>
        {() => (
          <div className="agent-choices">
            {found.map(({ id, name, description }) => (
              <Link key={id} className="card" to={`/chat/new/${encodeURIComponent(id)}`}>
                <Bot aria-hidden />
                <strong>{name}</strong>
                <span className="muted">{description}</span>
              </Link>
            ))}
            {!found.length && <p className="muted">No agent matches that.</p>}
          </div>
        )}
      </Paged>
    </Page>
  );
}

function PastSessions() {
  const list = useList<Schemas["SessionView"]>("/api/sessions", { ownerId: useMe().id });
  return (
    <nav className="past-sessions stack tight" aria-label="Your conversations">
      <h2>Your conversations</h2>
      <Paged list={list} empty={<p className="muted">None yet.</p>}>
        {(sessions) =>
          sessions.map(({ id, title, agentId, createdAt }) => (
            <NavLink key={id} to={`/chat/${encodeURIComponent(id)}`}>
              <span>{title || "Untitled"}</span>
              <small className="muted">
                {agentId} · <When at={createdAt} />
              </small>
            </NavLink>
          ))
        }
      </Paged>
    </nav>
  );
}
