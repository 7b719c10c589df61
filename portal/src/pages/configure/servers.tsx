import { useMutation, useQuery } from "@tanstack/react-query";
import { Server as ServerIcon } from "lucide-react";
import { useState } from "react";
import type { Schemas } from "../../api/client";
import { useMe } from "../../shell/me";
import { Button } from "../../ui/Button";
import { Failure, Loaded, Notice } from "../../ui/states";
import { Table, type Columns } from "../../ui/Table";
import { When } from "../../ui/time";
import { Visible } from "../../ui/Visible";
import { ask, useAll, within } from "./resource/data";
import { Fields } from "./resource/Fields";
import { Named, resource } from "./resource/pages";
import { Part } from "./resource/Part";
import { counted } from "./resource/labels";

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

function Offered({ item }: { item: Server }) {
  const path = within(PATH, item.name);
  const mayImport = useMe().has("admin");
  const offered = useQuery({ queryKey: ["offered", path], queryFn: () => ask<Schemas["Listing_ListedTool_"]>("GET", `${path}/tools`) });
  const registered = new Map(useAll<Schemas["Tool"]>("/api/tools").data?.map((tool) => [tool.mcpEndpoint, tool]));
  const [chosen, setChosen] = useState<string[]>([]);
  const [grantee, setGrantee] = useState<Record<string, unknown>>();
  const take = useMutation({
    // Selecting every tool imports the whole server, whose write tools then need approval.
    mutationFn: (tools: string[]) =>
      ask<Schemas["ImportedTools"]>("POST", `${path}/import`, tools.length === offered.data?.items.length ? { ...grantee } : { ...grantee, tools }),
    onSuccess: () => setChosen([]),
  });
  const columns: Columns<Offer> = {
    Tool: ({ name }) => (
      <label className="check">
        {mayImport && (
          <input
            type="checkbox"
            checked={chosen.includes(name)}
            onChange={({ target }) => setChosen(target.checked ? [...chosen, name] : chosen.filter((each) => each !== name))}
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
  const all = offered.data?.items.map(({ name }) => name) ?? [];
  const selectAll = mayImport && all.length > 0 && (
    <Button onClick={() => setChosen(chosen.length ? [] : all)}>{chosen.length ? "Select none" : "Select all"}</Button>
  );
  return (
    <Part title="What it offers" about="An imported tool starts at medium risk. If you grant them all, those that the server does not mark read-only wait for approval." action={selectAll}>
      <Loaded query={offered}>
        {({ items: tools }) =>
          tools.length ? (
            <Table<Offer & { id: string }> items={tools.map((tool) => ({ ...tool, id: tool.name }))} columns={columns} />
          ) : (
            <p className="card muted">It offers no tools.</p>
          )
        }
      </Loaded>
      {take.isSuccess && <Notice tone="good">Imported {counted(take.data.items.length, "tool")}.</Notice>}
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
  notes: { name: { fixed: true } },
  parts: [Offered],
  deleting: "Its tools stay registered, but calls to them fail.",
});
