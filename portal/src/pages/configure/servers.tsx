import { useMutation, useQuery } from "@tanstack/react-query";
import { Server as ServerIcon } from "lucide-react";
import { useState } from "react";
import { Problem, type Schemas } from "../../api/client";
import { useMe } from "../../shell/me";
import { Button } from "../../ui/Button";
import { Failure, Loaded, Notice } from "../../ui/states";
import { Table, type Columns } from "../../ui/Table";
import { When } from "../../ui/time";
import { Visible } from "../../ui/Visible";
import { Connect, ConnectPurpose } from "../connections/Connect";
import { ask, useAll, within, type Body } from "./resource/data";
import { Fields } from "./resource/Fields";
import { Named, resource } from "./resource/pages";
import { Part } from "./resource/Part";
import { counted } from "./resource/labels";
import { ServerAuth, ServerAuthFacts } from "./serverAuth";

type Server = Schemas["Server"];
type Offer = Schemas["ListedTool"];
const PATH = "/api/mcp-servers";

function Warnings({ of = [] }: { of?: string[] }) {
  return of.map((warning) => (
    <Notice key={warning} tone="warn">
      <Visible text={warning} />
    </Notice>
  ));
}

const NEEDS_SIGN_IN = ["oauth_required", "not_connected"];

/** Takes an administrator through the steps that an OAuth server needs before it lists its tools. */
function SignInSteps({ server }: { server: Server }) {
  const isAdmin = useMe().has("admin");
  const choose = useMutation({ mutationFn: (per: string) => ask("PATCH", within(PATH, server.id), { auth: { type: "oauth", per } }, server) });
  if (!isAdmin) return <p className="card muted">This server uses OAuth, and lists its tools for an administrator who has connected it.</p>;
  if (server.auth?.type === "oauth") {
    return (
      <div className="card stack">
        <h3>Connect to see its tools</h3>
        <ConnectPurpose per={server.auth.per ?? "user"} />
        <Connect server={server.name} />
      </div>
    );
  }
  return (
    <div className="card stack">
      <h3>This server asks for OAuth</h3>
      <p>Whose account should agents use there? If it takes an API key instead, edit the server and add that as a header.</p>
      <Failure error={choose.error} />
      <div className="row">
        <Button kind="primary" disabled={choose.isPending} onClick={() => choose.mutate("user")}>
          Each user’s own
        </Button>
        <Button disabled={choose.isPending} onClick={() => choose.mutate("tenant")}>
          One for everyone
        </Button>
      </div>
    </div>
  );
}

function Offered({ item }: { item: Server }) {
  const path = within(PATH, item.name);
  const mayImport = useMe().has("admin");
  const offered = useQuery({ queryKey: ["offered", path], queryFn: () => ask<Schemas["Listing_ListedTool_"]>("GET", `${path}/tools`) });
  const registered = new Map(useAll<Schemas["Tool"]>("/api/tools").data?.map((tool) => [tool.mcpEndpoint, tool]));
  const [chosen, setChosen] = useState<string[]>([]);
  const [grantee, setGrantee] = useState<Record<string, unknown>>();
  function choose(tools: string[]) {
    setChosen(tools);
    // The field is hidden while nothing is chosen, and must not come back filled in.
    if (!tools.length) setGrantee(undefined);
  }
  const take = useMutation({
    // Selecting every tool imports the whole server, whose write tools then need approval.
    mutationFn: (tools: string[]) =>
      ask<Schemas["ImportedTools"]>("POST", `${path}/import`, tools.length === offered.data?.items.length ? { ...grantee } : { ...grantee, tools }),
    onSuccess: () => choose([]),
  });
  const columns: Columns<Offer> = {
    Tool: ({ name }) => (
      <label className="check">
        {mayImport && (
          <input
            type="checkbox"
            checked={chosen.includes(name)}
            onChange={({ target }) => choose(target.checked ? [...chosen, name] : chosen.filter((each) => each !== name))}
          />
        )}
        <Visible text={name} />
      </label>
    ),
    Description: ({ description }) => <Visible text={description ?? ""} />,
    "Called as": ({ callableName, problem }) => (problem ? <Visible text={`Cannot be used. ${problem}`} /> : <code className="breaks">{callableName}</code>),
    "Registered as": ({ name }) => {
      const tool = registered.get(`mcp://${item.name}/${name}`);
      return tool && <Named path="/api/tools" item={tool} />;
    },
  };
  if (offered.error instanceof Problem && NEEDS_SIGN_IN.includes(offered.error.code)) {
    return (
      <Part title="What it offers">
        <SignInSteps server={item} />
      </Part>
    );
  }
  const all = offered.data?.items.map(({ name }) => name) ?? [];
  const selectAll = mayImport && all.length > 0 && (
    <Button onClick={() => choose(chosen.length ? [] : all)}>{chosen.length ? "Select none" : "Select all"}</Button>
  );
  return (
    <Part title="What it offers" about="An imported tool starts at medium risk. If you grant them all, those that the server does not mark read-only wait for approval. Importing all of them also imports the server’s resources and prompts." action={selectAll}>
      <Loaded query={offered}>
        {({ items: tools }) =>
          tools.length ? (
            <Table<Offer & { id: string }> items={tools.map((tool) => ({ ...tool, id: tool.name }))} columns={columns} />
          ) : (
            <div className="card row spread">
              <p className="muted">It offers no tools.</p>
              {mayImport && (
                <Button disabled={take.isPending} onClick={() => take.mutate([])}>
                  Import its resources and prompts
                </Button>
              )}
              <Failure error={take.error} />
            </div>
          )
        }
      </Loaded>
      {take.isSuccess && (
        <Notice tone="good">
          Imported {counted(take.data.items.length, "tool")}.
          {!!take.data.readers?.length && ` Its resources and prompts are granted like tools, as ${take.data.readers.map(({ name }) => String(name)).join(" and ")}.`}
        </Notice>
      )}
      <Warnings of={[...new Set([...(offered.data?.warnings ?? []), ...(take.data?.warnings ?? [])])]} />
      {chosen.length > 0 && (
        <div className="card row import">
          <Failure error={take.error} />
          <Fields schema={{ properties: { agentId: {} } }} notes={{ agentId: { label: "Also grant to" } }} value={grantee} onChange={setGrantee} />
          <Button kind="primary" disabled={take.isPending} onClick={() => take.mutate(chosen)}>
            Import {counted(chosen.length, "tool")}
          </Button>
        </div>
      )}
    </Part>
  );
}

export const servers = resource<Server>({
  path: PATH,
  label: "MCP servers",
  noun: "server",
  icon: ServerIcon,
  about: "Where tools run. Those that the operator’s file declares are not listed.",
  roles: ["auditor"],
  columns: {
    Address: (server) => <code className="breaks">{server.url}</code>,
    Changed: (server) => <When at={server.updatedAt} />,
  },
  notes: {
    name: { fixed: true },
    auth: {
      label: "Authentication",
      hint: "If you are unsure, leave it. The server’s page says when it asks for OAuth.",
      Control: ServerAuth,
      show: (auth: Body) => <ServerAuthFacts auth={auth} />,
    },
  },
  parts: [Offered],
  deleting: "Its tools stay registered, but calls to them fail.",
});
