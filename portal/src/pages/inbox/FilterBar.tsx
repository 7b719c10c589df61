import { ListFilter, SearchX } from "lucide-react";
import { useEffect, useEffectEvent, useState, type ReactNode } from "react";
import { useSearchParams } from "react-router";
import type { Filters } from "../../api/queries";
import { Badge } from "../../ui/Badge";
import { Button } from "../../ui/Button";
import { Field } from "../../ui/Field";
import { Empty } from "../../ui/states";
import { spelledOut } from "../../ui/Visible";
import type { Entry } from "./Entry";

const TYPING_MS = 250;
const [HOUR, DAY] = [3600, 86_400];
const PICKED = ["agent", "tool", "requester", "kind", "age"];
const KINDS: [Entry["kind"], string][] = [
  ["tool_approval", "Approvals"],
  ["review", "Held by a guardrail"],
  ["outcome_unknown", "Unknown outcomes"],
  ["agent", "Agents' questions"],
  ["elicitation", "Tools' questions"],
  ["connect", "Connections"],
];
const AGES: [string, string, Filters][] = [
  ["new", "Under an hour", { newerThanSeconds: HOUR }],
  ["hour", "Over an hour", { olderThanSeconds: HOUR }],
  ["day", "Over a day", { olderThanSeconds: DAY }],
  ["week", "Over a week", { olderThanSeconds: 7 * DAY }],
];

/** Returns the API's filters. They are kept in the URL, so that they last while cards are opened. */
export function useFilters(): Filters {
  const [search] = useSearchParams();
  return {
    q: search.get("q"),
    agentId: search.get("agent"),
    tool: search.get("tool"),
    requestedBy: search.get("requester"),
    kind: search.get("kind"),
    ...AGES.find(([name]) => name === search.get("age"))?.[2],
  };
}

function useChoices() {
  const [search, setSearch] = useSearchParams();
  const choose = (changes: Record<string, string>) => {
    const all = Object.entries({ ...Object.fromEntries(search), ...changes });
    setSearch(all.filter(([, value]) => value), { replace: true });
  };
  return [(name: string) => search.get(name) ?? "", choose] as const;
}

/** The pickers offer what is in `entries`, because an approver may not list agents, tools or users. */
export function FilterBar({ entries }: { entries: Entry[] }) {
  const [chosen, choose] = useChoices();
  const [isOpen, setOpen] = useState(false);
  const inUse = PICKED.filter(chosen).length;
  const picker = (name: string, label: string, options: [string, string, ...unknown[]][]) => (
    <Field label={label}>
      <select value={chosen(name)} onChange={(event) => choose({ [name]: event.target.value })}>
        <option value="">Any</option>
        {options.map(([value, text]) => (
          <option key={value} value={value}>
            {text}
          </option>
        ))}
      </select>
    </Field>
  );
  const seen = (name: string, of: (entry: Entry) => string | null) =>
    [...new Set([chosen(name), ...entries.map(of)])].sort().flatMap((value): [string, string][] => (value ? [[value, spelledOut(value)]] : []));
  return (
    <div className="inbox-filters" role="search">
      <SearchBox applied={chosen("q")} apply={(q) => choose({ q })} />
      <Button aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        <ListFilter aria-hidden /> Filters {inUse > 0 && <Badge tone="accent">{inUse}</Badge>}
      </Button>
      {isOpen && (
        <div className="pickers">
          {picker("agent", "Agent", seen("agent", ({ agentId }) => agentId))}
          {picker("tool", "Tool", seen("tool", ({ toolName }) => toolName))}
          {picker("requester", "Requester", seen("requester", ({ requestedBy }) => requestedBy))}
          {picker("kind", "Kind", KINDS)}
          {picker("age", "Age", AGES)}
        </div>
      )}
    </div>
  );
}

/** Searches once typing pauses. */
function SearchBox({ applied, apply }: { applied: string; apply: (text: string) => void }) {
  const [typed, setTyped] = useState<string>();
  if (typed === applied) setTyped(undefined);
  const send = useEffectEvent(apply);
  useEffect(() => {
    if (typed === undefined) return;
    const timer = setTimeout(() => send(typed), TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  return (
    <input
      type="search"
      aria-label="Search tools, arguments and requesters"
      placeholder="Search"
      maxLength={1000}
      value={typed ?? applied}
      onChange={(event) => setTyped(event.target.value)}
    />
  );
}

/** Explains an empty list. The children are for one that nothing filters. */
export function NoMatch({ children }: { children: ReactNode }) {
  const [chosen, choose] = useChoices();
  const names = ["q", ...PICKED];
  if (!names.some(chosen)) return children;
  return (
    <Empty icon={SearchX} title="Nothing matches">
      <Button onClick={() => choose(Object.fromEntries(names.map((name) => [name, ""])))}>Clear the search and filters</Button>
    </Empty>
  );
}
