import { History as Clock } from "lucide-react";
import type { Schemas } from "../../api/client";
import { useList, type Filters } from "../../api/queries";
import { Status } from "../../ui/Badge";
import { Empty } from "../../ui/states";
import { Paged } from "../../ui/Table";
import { When } from "../../ui/time";
import { Visible } from "../../ui/Visible";
import { EntryLink } from "./Entry";
import { FilterBar, NoMatch } from "./FilterBar";

type Answered = Schemas["HistoryEntry"];

export function History({ filters }: { filters: Filters }) {
  const list = useList<Answered>("/api/inbox/history", filters);
  const empty = (
    <NoMatch>
      <Empty icon={Clock} title="You have decided nothing yet">
        What you approve, reject or answer is listed here for as long as its run is kept.
      </Empty>
    </NoMatch>
  );
  return (
    <>
      <FilterBar entries={list.items.map(({ entry }) => entry)} />
      <Paged list={list} empty={empty}>
        {(items) => (
          <ul className="card flush" aria-label="Decided">
            {items.map((item) => (
              <li key={item.entry.id}>
                <EntryLink entry={item.entry} time={<When at={item.votedAt} />}>
                  <small>
                    You <Status of={item.vote} /> {outcomeOf(item)} {item.reason && <q><Visible text={item.reason} /></q>}
                  </small>
                </EntryLink>
              </li>
            ))}
          </ul>
        )}
      </Paged>
    </>
  );
}

function outcomeOf({ vote, status, decision }: Answered): string {
  if (status === "pending") return "It waits for others.";
  return decision === vote ? "" : `It ended as ${decision ?? status}.`;
}
