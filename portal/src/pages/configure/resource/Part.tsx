/** The sections of an object's detail page. */
import type { ReactNode } from "react";
import { useList } from "../../../api/queries";
import { Paged, Table, type Columns } from "../../../ui/Table";

export function Part(props: { title: string; about?: string; action?: ReactNode; children: ReactNode }) {
  return (
    <section className="stack part" aria-label={props.title}>
      <div className="row spread">
        <div>
          <h2>{props.title}</h2>
          <p className="muted">{props.about}</p>
        </div>
        {props.action}
      </div>
      {props.children}
    </section>
  );
}

interface Props<Item> {
  path: string;
  columns: Columns<Item>;
  /** This is omitted for users who may not act on a row. */
  action?: false | ((item: Item) => ReactNode);
  refetchInterval?: number;
}

export function Rows<Item extends { id: string }>({ path, columns, action, refetchInterval }: Props<Item>) {
  return (
    <Paged list={useList<Item>(path, {}, refetchInterval)} empty={<p className="muted">None.</p>}>
      {(items) => <Table items={items} columns={{ ...columns, ...(action && { Action: action }) }} />}
    </Paged>
  );
}
