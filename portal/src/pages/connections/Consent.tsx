/** The page on which a person lets an MCP client use an agent's tools in their name. */
import "./connections.css";
import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { useParams } from "react-router";
import { api, client, Problem, type Schemas } from "../../api/client";
import logo from "../../shell/logo.svg";
import { useMe } from "../../shell/me";
import { Button } from "../../ui/Button";
import { Failure, Loaded, Notice } from "../../ui/states";
import { Visible } from "../../ui/Visible";
import { counted } from "../configure/resource/labels";
import { ClientName } from "./ClientName";

const REFUSALS: Record<string, string> = {
  consent_unknown: "This link does not work here",
  consent_of_another_user: "Someone else began this request",
  agent_not_open: "You have no access to this agent",
};

export function Consent() {
  const { id = "" } = useParams();
  const params = { path: { id } };
  const answer = useMutation({
    mutationFn: (allow: boolean) => client.POST("/api/consents/{id}", { params, body: { allow } }),
    onSuccess: ({ data }) => data && location.assign(data.url),
  });
  const query = api.useQuery("get", "/api/consents/{id}", { params }, { enabled: answer.isIdle || answer.isError });

  // An app's own scheme, such as cursor://, opens the app and leaves this page in the tab.
  if (answer.isSuccess) {
    return (
      <Frame title={answer.variables ? "Allowed" : "Declined"}>
        <p role="status">Your answer is on its way to the client. You can close this tab.</p>
      </Frame>
    );
  }
  const refusal = [query.error, answer.error].find((error): error is Problem => error instanceof Problem && error.code in REFUSALS);
  if (refusal) {
    return (
      <Frame title={REFUSALS[refusal.code] ?? ""}>
        <Failure error={refusal} />
        {refusal.code === "agent_not_open" && (
          <Button disabled={answer.isPending} onClick={() => answer.mutate(false)}>
            Return to the client
          </Button>
        )}
      </Frame>
    );
  }
  return (
    <Frame title="Connect a client?">
      <Loaded query={query}>
        {(request) => (
          <>
            <Request request={request} />
            <Failure error={answer.error} />
            <div className="row answers">
              <Button disabled={answer.isPending} onClick={() => answer.mutate(false)}>
                Decline
              </Button>
              <Button kind="primary" disabled={answer.isPending} onClick={() => answer.mutate(true)}>
                Allow
              </Button>
            </div>
          </>
        )}
      </Loaded>
    </Frame>
  );
}

function Frame({ title, children }: { title: string; children: ReactNode }) {
  const me = useMe();
  return (
    <main className="sign-in consent">
      <title>{`${title} · Agentic Orchestrator`}</title>
      <div className="card stack">
        <img src={logo} alt="" width="40" height="40" />
        <div>
          <h1>{title}</h1>
          <p className="muted">
            Signed in as <Visible text={me.id} />
          </p>
        </div>
        {children}
      </div>
    </main>
  );
}

function Request({ request }: { request: Schemas["ConsentView"] }) {
  const { agentName, redirectTarget, isLocal, tools } = request;
  return (
    <>
      <p>A client asks to use an agent’s tools in your name.</p>
      <dl className="facts">
        <dt>Client</dt>
        <dd>
          <ClientName of={request} />
        </dd>
        <dt>Agent</dt>
        <dd>
          <strong>
            <Visible text={agentName} />
          </strong>
        </dd>
        <dt>Sends you to</dt>
        <dd>
          <strong>
            <Visible text={redirectTarget} />
          </strong>
        </dd>
      </dl>
      {tools.length ? (
        <details open={tools.length <= 5}>
          <summary>The agent has {counted(tools.length, "tool")}</summary>
          <ul tabIndex={0} aria-label="Tools">
            {tools.map(({ name, description }) => (
              <li key={name}>
                <code>
                  <Visible text={name} />
                </code>
                <small className="muted">{description}</small>
              </li>
            ))}
          </ul>
        </details>
      ) : (
        <p>The agent has no tools yet.</p>
      )}
      <Notice tone="warn">
        {isLocal ? "Access goes to a program on this computer." : "Access goes to whoever runs that address."} Go on only if you have just started this yourself.
      </Notice>
      <p className="muted">The client also gets what the agent is granted later. Policies and approvals still apply, and it can approve nothing. You can revoke it under Connections.</p>
    </>
  );
}
