import { Download, ScrollText } from "lucide-react";
import { useState } from "react";
import { useSearchParams } from "react-router";
import type { Schemas } from "../../api/client";
import { useList, withQuery } from "../../api/queries";
import { Status } from "../../ui/Badge";
import { Button } from "../../ui/Button";
import { Dialog } from "../../ui/Dialog";
import { Field } from "../../ui/Field";
import { Page } from "../../ui/Page";
import { Empty } from "../../ui/states";
import { Paged, Table } from "../../ui/Table";
import { Visible } from "../../ui/Visible";
import { useOpenApi } from "../configure/resource/openapi";
import { Chain } from "./Chain";
import { EventDialog } from "./EventDialog";

type Event = Schemas["EventView"];
const WORDS = { actor: "Actor", tool: "Tool", runId: "Run" };
const TIMES = { from: "From", to: "Until" };

/** Converts to local time. The URL holds instants, so a link means the same in every time zone. */
function toLocalTime(instant: string | undefined): string {
  const at = new Date(instant ?? "");
  return isNaN(+at) ? "" : new Date(+at - at.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

export function Audit() {
  const [search, setSearch] = useSearchParams();
  const filters = Object.fromEntries(search);
  const list = useList<Event>("/api/audit", { ...filters, order: "desc" });
  const [open, setOpen] = useState<Event>();
  const empty = <Empty icon={ScrollText} title="No event matches">Actors, tools and runs must be written in full.</Empty>;
  function find(wanted: Record<string, string>) {
    setSearch(wanted);
    if (String(new URLSearchParams(wanted)) === String(search)) void list.query.refetch();
  }
  return (
    <Page title="Audit trail" about="Every decision, answer and change, in a signed chain." actions={<Export from={filters.from} to={filters.to} />}>
      <Chain />
      <Search filters={filters} onFind={find} />
      <Paged list={list} empty={empty}>
        {(events) => (
          <Table
            items={events}
            columns={{
              At: ({ at }) => <time dateTime={at}>{new Date(at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" })}</time>,
              Event: (event) => (
                <button type="button" className="opener mono" onClick={() => setOpen(event)}>
                  {event.type}
                </button>
              ),
              Actor: ({ actor }) => <Visible text={actor} />,
              About: ({ data }) => <Visible text={[data.tool ?? data.resource ?? data.agentId ?? data.kind, data.resource && data.id].filter(Boolean).join(" ")} />,
              Outcome: ({ data }) => {
                const outcome = data.verdict ?? data.decision ?? data.action ?? data.status;
                return typeof outcome === "string" && <Status of={outcome} />;
              },
            }}
          />
        )}
      </Paged>
      {open && <EventDialog event={open} onClose={() => setOpen(undefined)} />}
    </Page>
  );
}

function Search({ filters, onFind }: { filters: Record<string, string>; onFind: (wanted: Record<string, string>) => void }) {
  const types = useOpenApi().data?.named("EventType").enum ?? (filters.type ? [filters.type] : []);
  function submit(form: FormData) {
    const given = [...form].map(([name, value]) => [name, String(value).trim()] as const).filter(([, value]) => value);
    onFind(Object.fromEntries(given.map(([name, value]) => [name, name in TIMES ? new Date(value).toISOString() : value])));
  }
  return (
    <form
      role="search"
      className="abreast"
      onSubmit={(event) => {
        event.preventDefault();
        submit(new FormData(event.currentTarget));
      }}
    >
      <Field label="Event">
        <select key={filters.type} name="type" defaultValue={filters.type}>
          <option value="">Any</option>
          {types.map((type) => (
            <option key={type}>{type}</option>
          ))}
        </select>
      </Field>
      {Object.entries(WORDS).map(([name, label]) => (
        <Field key={name} label={label}>
          <input key={filters[name]} name={name} defaultValue={filters[name]} />
        </Field>
      ))}
      {Object.entries(TIMES).map(([name, label]) => (
        <Field key={name} label={label}>
          <input key={filters[name]} type="datetime-local" max="9999-01-01T00:00" name={name} defaultValue={toLocalTime(filters[name])} />
        </Field>
      ))}
      <Button type="submit">Search</Button>
    </form>
  );
}

function Export({ from, to }: { from?: string; to?: string }) {
  const [open, setOpen] = useState(false);
  const link = (format: string) => withQuery("/api/audit/export", { from, to, format });
  const local = (instant: string) => new Date(instant).toLocaleString();
  return (
    <>
      <Button disabled={Boolean(from && to && from > to)} onClick={() => setOpen(true)}>
        <Download aria-hidden /> Export
      </Button>
      {open && (
        <Dialog title="Export the audit trail" onClose={() => setOpen(false)}>
          <p>
            Every event from {from ? local(from) : "the beginning"} until {to ? local(to) : "now"}, whatever else you searched for. Anyone can check the
            signed file with <code>orchestrator audit verify</code>.
          </p>
          <div className="row">
            <a className="button primary" download href={link("jsonl")}>
              Signed JSON Lines
            </a>
            <a className="button" download href={link("csv")}>
              CSV
            </a>
          </div>
        </Dialog>
      )}
    </>
  );
}
