import type { ReactNode } from "react";
import type { useList } from "../api/queries";
import { Button } from "./Button";
import { Loaded } from "./states";

export type Columns<Item> = Record<string, (item: Item) => ReactNode>;

interface Props<Item> {
  items: Item[];
  columns: Columns<Item>;
}

/** On a phone, each row becomes a short list of labels and values. */
export function Table<Item extends { id: string | number }>({ items, columns }: Props<Item>) {
  return (
    <div className="card flush">
      <table className="table stacks">
        <thead>
          <tr>
            {Object.keys(columns).map((name) => (
              <th key={name} scope="col">
                {name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {items.map((item) => (
            <tr key={item.id}>
              {Object.entries(columns).map(([name, cell]) => (
                <td key={name} data-label={name}>
                  <div>{cell(item)}</div>
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

interface ListProps<Item> {
  list: ReturnType<typeof useList<Item>>;
  empty: ReactNode;
  children: (items: Item[]) => ReactNode;
}

export function Paged<Item>({ list: { query, items }, empty, children }: ListProps<Item>) {
  return (
    <Loaded query={query}>
      {() => (
        <>
          {items.length ? children(items) : <div className="card">{empty}</div>}
          {query.hasNextPage && (
            <Button disabled={query.isFetchingNextPage} onClick={() => void query.fetchNextPage()}>
              Show more
            </Button>
          )}
        </>
      )}
    </Loaded>
  );
}
