import { Brain, SlidersHorizontal } from "lucide-react";
import { useState } from "react";
import type { Schemas } from "../../api/client";
import { useList } from "../../api/queries";
import { useMe } from "../../shell/me";
import type { Section } from "../../shell/section";
import { Badge } from "../../ui/Badge";
import { Page } from "../../ui/Page";
import { Empty } from "../../ui/states";
import { Paged, Table, type Columns } from "../../ui/Table";
import { When } from "../../ui/time";
import { Visible } from "../../ui/Visible";
import { Delete, Edit } from "../configure/resource/actions";
import { within } from "../configure/resource/data";
import { Tags } from "../configure/resource/Facts";
import { resource } from "../configure/resource/pages";

type Entry = Schemas["MemoryEntry"];

function Memory() {
  const me = useMe();
  const [q, setQ] = useState("");
  const list = useList<Entry>("/api/memory", { q: q.trim() });
  const columns: Columns<Entry> = {
    Entry: ({ content }) => <Visible text={content} />,
    Scope: ({ scope, agentId, group }) => <Badge>{[scope, agentId ?? group].filter(Boolean).join(": ")}</Badge>,
    User: ({ userId }) => <Visible text={userId} />,
    Written: ({ createdAt }) => <When at={createdAt} />,
    Action: ({ id, ownerId }) =>
      (me.has("admin") || ownerId === me.id) && <Delete verb="Erase" what="this entry" path={within("/api/memory", id)} />,
  };
  const about = me.has("auditor") ? "What agents remember between conversations." : "What agents remember from your conversations.";
  const add = <Edit primary title="Add entries" path="/api/memory/import" suggested={{ entries: [{}] }} />;
  return (
    <Page title="Memory" about={about} actions={add}>
      <input type="search" className="finder" aria-label="Find by words" placeholder="Find by words" value={q} onChange={(event) => setQ(event.target.value)} />
      <Paged list={list} empty={<Empty icon={Brain} title={q ? "No entry has these words" : "Nothing is remembered yet"} />}>
        {(items) => <Table items={items} columns={columns} />}
      </Paged>
    </Page>
  );
}

export const memory: Section = { label: "Memory", icon: Brain, pages: { "/admin/memory": Memory } };

export const memorySettings = resource<Schemas["MemorySetting"]>({
  path: "/api/memory-settings",
  label: "Memory settings",
  noun: "memory setting",
  icon: SlidersHorizontal,
  about: "How much of a session agents are sent, and which memory they share. An agent’s own setting comes before the tenant’s.",
  roles: ["auditor"],
  columns: {
    Window: ({ windowMessages }) => windowMessages ?? "Not set",
    Groups: ({ groups }) => <Tags of={groups ?? []} />,
    Writes: ({ writes }) => (writes?.length ? <Tags of={writes} /> : writes ? "Nothing" : "Not set"),
  },
  notes: {
    agentId: { hint: "With no agent, it is the tenant’s." },
    windowMessages: { hint: "How many messages of earlier runs an agent is sent." },
    writes: { hint: "The scopes that it may change. By default, only user.", none: "It may change nothing" },
    groups: { none: "None, whatever the tenant’s setting has" },
  },
});
