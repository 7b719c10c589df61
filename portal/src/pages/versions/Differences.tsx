import { Link, useParams, useSearchParams } from "react-router";
import { api, type Schemas } from "../../api/client";
import { useList } from "../../api/queries";
import { Field } from "../../ui/Field";
import { Page } from "../../ui/Page";
import { Loaded } from "../../ui/states";
import { within } from "../configure/resource/data";
import { Part } from "../configure/resource/Part";
import { agentPage, AGENTS } from "./agent";
import { Changes, type Difference } from "./Changes";

export function useDifferences(id: string, from: number, to: number) {
  return api.useQuery("get", "/api/agents/{id}/differences", { params: { path: { id }, query: { from, to } } });
}

export function DifferencesPage() {
  const { id = "" } = useParams();
  const [search, setSearch] = useSearchParams();
  const chosen = { from: search.get("from") ?? "1", to: search.get("to") ?? "1" };
  const choice = (end: "from" | "to", label: string) => (
    <Field label={label}>
      <VersionSelect agentId={id} value={chosen[end]} onChange={(version) => setSearch({ ...chosen, [end]: version }, { replace: true })} />
    </Field>
  );
  return (
    <Page title={`Changes to ${id}`} about={<Link to={agentPage(id)}>Back to the agent</Link>}>
      <div className="row run-filters">
        {choice("from", "From")}
        {choice("to", "To")}
      </div>
      <Differences agentId={id} from={Number(chosen.from)} to={Number(chosen.to)} />
    </Page>
  );
}

export function Differences({ agentId, from, to }: { agentId: string; from: number; to: number }) {
  const card = (changes: Difference[]) => <div className="card">{changes.length ? <Changes of={changes} /> : <p className="muted">None.</p>}</div>;
  return (
    <Loaded query={useDifferences(agentId, from, to)}>
      {({ rights, others }) => (
        <>
          <Part title="Changes of rights" about="What it may do, who is asked, and where it runs. Grants and delegates are as they stood when each version was made.">
            {card(rights)}
          </Part>
          <Part title="Other changes">{card(others)}</Part>
        </>
      )}
    </Loaded>
  );
}

interface SelectProps {
  id?: string;
  agentId: string;
  /** An empty string means the live version. */
  value: string;
  onChange: (version: string) => void;
}

export function VersionSelect({ id, agentId, value, onChange }: SelectProps) {
  const { items } = useList<Schemas["VersionView"]>(`${within(AGENTS, agentId)}/versions`, { limit: 200 });
  const live = String(items.find(({ isLive }) => isLive)?.version ?? "");
  const numbers = new Set([...items.map(({ version }) => String(version)), value || live]);
  return (
    <select id={id} value={value || live} onChange={({ target }) => onChange(target.value)}>
      {[...numbers].map((number) => (
        <option key={number} value={number}>
          {number ? `Version ${number}${number === live ? " (live)" : ""}` : "The live one"}
        </option>
      ))}
    </select>
  );
}
