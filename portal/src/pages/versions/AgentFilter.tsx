import { useSearchParams } from "react-router";
import { useMe } from "../../shell/me";
import { Field } from "../../ui/Field";
import { useAll } from "../configure/resource/data";
import { AGENTS, type Agent } from "./agent";

/** An agent picker that stores its choice in the URL's `agent` parameter. */
export function AgentFilter() {
  const me = useMe();
  const [search, setSearch] = useSearchParams();
  const chosen = search.get("agent") ?? "";
  const readable = (useAll<Agent>(AGENTS).data ?? []).filter(({ ownerId }) => me.has("auditor") || ownerId === me.id);
  return (
    <div className="row run-filters" role="search">
      <Field label="Agent">
        <select value={chosen} onChange={({ target }) => setSearch(target.value ? { agent: target.value } : {}, { replace: true })}>
          {[...new Set(["", ...readable.map(({ id }) => id), chosen])].map((id) => (
            <option key={id} value={id}>
              {id || "Any"}
            </option>
          ))}
        </select>
      </Field>
    </div>
  );
}
