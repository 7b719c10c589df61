import { Download, ScrollText } from "lucide-react";
import { useRef, useState, type RefObject } from "react";
import { useSearchParams } from "react-router";
import type { Schemas } from "../../api/client";
import { useList, withQuery } from "../../api/queries";
import { Status } from "../../ui/Badge";
import { Button } from "../../ui/Button";
import { Dialog } from "../../ui/Dialog";
import { Field } from "../../ui/Field";
import { Page } from "../../ui/Page";
import { Empty, Notice } from "../../ui/states";
import { Paged, Table } from "../../ui/Table";
import { Visible } from "../../ui/Visible";
import { useOpenApi } from "../configure/resource/openapi";
import { Chain } from "./Chain";
import { EventDialog } from "./EventDialog";
import { instantOf, localOf, periodInWords } from "./period";

type Event = Schemas["EventView"];
type Form = RefObject<HTMLFormElement | null>;
const WORDS = { actor: "Actor", tool: "Tool", runId: "Run" };
const ENDS = [
  ["from", "From", "Start time"],
  ["to", "Until", "End time"],
] as const;

/** Returns the filters as the form shows them, whether or not they were searched for. */
function filtersIn(form: HTMLFormElement): Record<string, string> {
  const data = new FormData(form);
  const typed = (name: string) => String(data.get(name) ?? "").trim();
  const words = ["type", ...Object.keys(WORDS)].map((name) => [name, typed(name)]);
  const instants = ENDS.map(([end]) => [end, instantOf(end, typed(end), typed(`${end}Time`))]);
  return Object.fromEntries([...words, ...instants].filter(([, value]) => value));
}

export function Audit() {
  const [search, setSearch] = useSearchParams();
  const filters = Object.fromEntries(search);
  const list = useList<Event>("/api/audit", { ...filters, order: "desc" });
  const [open, setOpen] = useState<Event>();
  const form = useRef<HTMLFormElement>(null);
  const empty = <Empty icon={ScrollText} title="No event matches">Actors, tools and runs must be written in full.</Empty>;
  function find(wanted: Record<string, string>) {
    setSearch(wanted);
    if (String(new URLSearchParams(wanted)) === String(search)) void list.query.refetch();
  }
  return (
    <Page title="Audit trail" about="Every decision, answer and change, in a signed chain." actions={<Export form={form} />}>
      <Chain />
      <Search form={form} filters={filters} onFind={find} />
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

function Search({ form, filters, onFind }: { form: Form; filters: Record<string, string>; onFind: (wanted: Record<string, string>) => void }) {
  const types = useOpenApi().data?.named("EventType").enum ?? (filters.type ? [filters.type] : []);
  return (
    <form
      ref={form}
      role="search"
      className="abreast"
      onSubmit={(event) => {
        event.preventDefault();
        onFind(filtersIn(event.currentTarget));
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
      {ENDS.map(([end, dayLabel, timeLabel]) => {
        const { day, time } = localOf(end, filters[end]);
        return (
          <div key={`${end} ${filters[end]}`} className="moment">
            <Field label={dayLabel}>
              <input type="date" max="9999-01-01" name={end} defaultValue={day} />
            </Field>
            <Field label={`${timeLabel} (optional)`}>
              <input type="time" name={`${end}Time`} defaultValue={time} />
            </Field>
          </div>
        );
      })}
      <Button type="submit">Search</Button>
    </form>
  );
}

function Export({ form }: { form: Form }) {
  const [filters, setFilters] = useState<Record<string, string>>();
  const { from, to, ...others } = filters ?? {};
  const link = (format: string) => withQuery("/api/audit/export", { from, to, format });
  return (
    <>
      <Button onClick={() => form.current?.reportValidity() && setFilters(filtersIn(form.current))}>
        <Download aria-hidden /> Export
      </Button>
      {filters && (
        <Dialog title="Export the audit trail" onClose={() => setFilters(undefined)}>
          {from && to && from >= to ? (
            <Notice tone="bad">The period ends before it begins. Change its dates.</Notice>
          ) : (
            <>
              <p>
                Every event {periodInWords({ from, to })}. Anyone can check the signed file with <code>orchestrator audit verify</code>.
              </p>
              {Object.keys(others).length > 0 && (
                <Notice tone="warn">Only the dates apply to an export. It is not narrowed by event, actor, tool or run.</Notice>
              )}
              <div className="row">
                <a className="button primary" download href={link("jsonl")}>
                  Signed JSON Lines
                </a>
                <a className="button" download href={link("csv")}>
                  CSV
                </a>
              </div>
            </>
          )}
        </Dialog>
      )}
    </>
  );
}
