/** Builds a resource's list page and detail page from one description. */
import { useQuery } from "@tanstack/react-query";
import { Search, type LucideIcon } from "lucide-react";
import { useState, type ComponentType } from "react";
import { Link, useNavigate, useParams } from "react-router";
import type { Role } from "../../../shell/me";
import type { Section } from "../../../shell/section";
import { Badge } from "../../../ui/Badge";
import { Button } from "../../../ui/Button";
import { Page } from "../../../ui/Page";
import { Empty, Loaded } from "../../../ui/states";
import { Table, type Columns } from "../../../ui/Table";
import { When } from "../../../ui/time";
import { Visible } from "../../../ui/Visible";
import { Delete, Edit } from "./actions";
import { ask, pageOf, useAll, useMayWrite, within, type Stored } from "./data";
import { Facts } from "./Facts";
import { useOpenApi } from "./openapi";
import { Decision, isWaiting, RequestedChange } from "./Request";
import type { Notes } from "./labels";

const ROWS = 50;

interface Resource<Item> {
  path: `/api/${string}`;
  label: string;
  noun: string;
  icon: LucideIcon;
  about: string;
  /** The roles that may read it, besides administrators. */
  roles: Role[];
  /** The columns that follow the name. */
  columns: Columns<Item>;
  notes?: Notes;
  /** Extra sections of the detail page. */
  parts?: ComponentType<{ item: Item }>[];
  /** Extra pages, keyed by their path under the detail page. */
  beneath?: Section["pages"];
  /** Says what else is deleted with an object. */
  deleting?: string;
}

export function resource<Item extends Stored>(described: Resource<Item>): Section {
  const { path, label, icon, roles, beneath = {} } = described;
  const pages = { [pageOf(path)]: () => <List {...described} />, [`${pageOf(path)}/:id`]: () => <Detail {...described} /> };
  const further = Object.entries(beneath).map(([rest, page]) => [`${pageOf(path)}/:id/${rest}`, page] as const);
  return { label, icon, roles, group: "Configure", pages: { ...pages, ...Object.fromEntries(further) } };
}

export function Named({ path, item }: { path: string; item: Stored }) {
  return (
    <span className="row tags">
      <Link to={within(pageOf(path), item.id)}>
        <Visible text={item.name ?? item.id} />
      </Link>
      {isWaiting(item) && <Badge tone="warn">{item.requestedChange ? "change requested" : "requested"}</Badge>}
    </span>
  );
}

export const matching = <Item extends Stored>(items: Item[], search: string) =>
  items.filter(({ id, name }) => `${id} ${name ?? ""}`.toLowerCase().includes(search.trim().toLowerCase()));

function List<Item extends Stored>({ path, label, noun, icon, about, columns, notes }: Resource<Item>) {
  const [search, setSearch] = useState("");
  const [shown, setShown] = useState(ROWS);
  const actions = useMayWrite(path) && <Edit primary title={`New ${noun}`} path={path} notes={notes} />;
  const all = { Name: (item: Item) => <Named path={path} item={item} />, ...columns };
  return (
    <Page title={label} about={about} actions={actions}>
      <Loaded query={useAll<Item>(path)}>
        {(items) => {
          const found = matching(items, search);
          return (
            <>
              {items.length > 0 && (
                <input type="search" className="finder" aria-label="Find by name" placeholder="Find by name" value={search} onChange={(event) => setSearch(event.target.value)} />
              )}
              {found.length > 0 ? (
                <Table items={found.slice(0, shown)} columns={all} />
              ) : (
                <div className="card">
                  <Empty icon={items.length ? Search : icon} title={items.length ? `No ${noun} has such a name` : `No ${noun} yet`} />
                </div>
              )}
              {found.length > shown && <Button onClick={() => setShown(shown + ROWS)}>Show more</Button>}
            </>
          );
        }}
      </Loaded>
    </Page>
  );
}

export function useItem<Item>(path: string) {
  const own = within(path, useParams().id ?? "");
  return useQuery({ queryKey: ["one", own], queryFn: () => ask<Item>("GET", own) });
}

function Detail<Item extends Stored>({ path, label, noun, notes, parts = [], deleting }: Resource<Item>) {
  const query = useItem<Item>(path);
  const openApi = useOpenApi();
  const navigate = useNavigate();
  const leave = () => void navigate(pageOf(path));
  const item = query.data;
  const title = item?.name ?? item?.id ?? label;
  const actions = useMayWrite(path, item?.ownerId) && item && (
    <>
      <Edit title={`Edit ${title}`} path={path} notes={notes} item={item} />
      <Delete verb="Delete" what={`this ${noun}`} path={within(path, item.id)} onDone={leave}>
        {deleting}
      </Delete>
    </>
  );
  const about = (
    <>
      <Link to={pageOf(path)}>{label}</Link>
      {item && <> · owned by {item.ownerId} · changed <When at={item.updatedAt} /></>}
    </>
  );
  return (
    <Page title={title} about={about} actions={actions}>
      <Loaded query={query}>
        {(item) => (
          <Loaded query={openApi}>
            {({ bodyOf }) => (
              <>
                {isWaiting(item) && (
                  <section className="card stack waiting">
                    <h2>{item.requestedChange ? "A change" : `This ${noun}`} waits for an administrator</h2>
                    {item.requestedChange && <RequestedChange item={item} schema={bodyOf(path)} />}
                    <Decision path={path} item={item} onDeleted={leave} />
                  </section>
                )}
                <div className="card">
                  <Facts schema={bodyOf(path)} notes={notes} of={{ ...item, name: null }} />
                </div>
                {parts.map((Content, n) => (
                  <Content key={n} item={item} />
                ))}
              </>
            )}
          </Loaded>
        )}
      </Loaded>
    </Page>
  );
}
