import { CheckCheck } from "lucide-react";
import { useState } from "react";
import { useList, type Filters } from "../../api/queries";
import { Button } from "../../ui/Button";
import { Empty } from "../../ui/states";
import { Paged } from "../../ui/Table";
import { When } from "../../ui/time";
import { spelledOut } from "../../ui/Visible";
import { REFRESH_MS } from "./answering";
import { BulkDialog, MOST_SELECTED } from "./BulkDialog";
import { EntryLink, previewOf, type Entry } from "./Entry";
import { FilterBar, NoMatch } from "./FilterBar";

export function WaitingList({ filters }: { filters: Filters }) {
  const list = useList<Entry>("/api/inbox", filters, REFRESH_MS);
  // The selection is a list of ids, so a refresh cannot add to it. Another search starts a new one.
  const asked = JSON.stringify(filters);
  const [selection, setSelection] = useState({ asked, ids: [] as string[] });
  const select = (ids: string[]) => setSelection({ asked, ids: ids.slice(0, MOST_SELECTED) });
  const [confirming, setConfirming] = useState<{ ids: string[]; approves: boolean }>();

  // Under "All waiting", a row may not be this person's to answer.
  const selectable = filters.everyones ? [] : list.items.filter((entry) => entry.selectable).map(({ id }) => id);
  const selected = selectable.filter((id) => selection.ids.includes(id));
  if (selection.asked !== asked) select([]);
  else if (selected.length < selection.ids.length) select(selected);
  const isAll = selected.length === Math.min(selectable.length, MOST_SELECTED);
  const toggle = (id: string) => select(selected.includes(id) ? selected.filter((other) => other !== id) : [...selected, id]);
  const empty = (
    <NoMatch>
      <Empty icon={CheckCheck} title={filters.everyones ? "Nothing is waiting" : "Nothing waits for you"}>
        When an agent needs an approval or an answer, it appears here.
      </Empty>
    </NoMatch>
  );
  return (
    <>
      <FilterBar entries={list.items} />
      {selectable.length > 0 && (
        <div className="row selection-bar">
          <label>
            <input type="checkbox" aria-label="Select all shown" checked={isAll} onChange={() => select(isAll ? [] : selectable)} />
            {selected.length ? `${selected.length} selected` : "Select all shown"}
            {selected.length === MOST_SELECTED && " (the limit)"}
          </label>
          {selected.length > 0 && (
            <>
              <Button kind="primary" onClick={() => setConfirming({ ids: selected, approves: true })}>
                Approve…
              </Button>
              <Button kind="danger" onClick={() => setConfirming({ ids: selected, approves: false })}>
                Reject…
              </Button>
            </>
          )}
        </div>
      )}
      <Paged list={list} empty={empty}>
        {(entries) => (
          <ul className={`card flush ${selectable.length ? "selecting" : ""}`} aria-label="Waiting">
            {entries.map((entry) => (
              <li key={entry.id}>
                {selectable.includes(entry.id) && (
                  <label>
                    <input
                      type="checkbox"
                      aria-label={spelledOut(`Select ${entry.toolName}: ${previewOf(entry)}`)}
                      checked={selected.includes(entry.id)}
                      onChange={() => toggle(entry.id)}
                    />
                  </label>
                )}
                <EntryLink entry={entry} time={<When at={entry.expiresAt} ahead="left" />} />
              </li>
            ))}
          </ul>
        )}
      </Paged>
      {confirming && <BulkDialog {...confirming} onClose={() => setConfirming(undefined)} />}
    </>
  );
}
