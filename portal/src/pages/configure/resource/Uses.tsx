import { useQuery } from "@tanstack/react-query";
import type { Schemas } from "../../../api/client";
import { Loaded, Notice } from "../../../ui/states";
import { Visible } from "../../../ui/Visible";
import { ask } from "./data";
import { humanize } from "./labels";
import { useOpenApi } from "./openapi";

type Found = Schemas["Uses"];

/** Fetches the configuration that names the object at this path. For most kinds of object, none can. */
export function useUses(path: string) {
  const openApi = useOpenApi();
  const { data, error } = useQuery({
    queryKey: ["uses", path],
    queryFn: () => (openApi.data?.has(`${path}/uses`) ? ask<Found>("GET", `${path}/uses`) : { items: [], others: 0 }),
    enabled: Boolean(openApi.data),
    gcTime: 0,
  });
  return { data, error: error ?? openApi.error };
}

export function Uses({ query }: { query: ReturnType<typeof useUses> }) {
  return (
    <Loaded query={query}>
      {({ items, others }) =>
        items.length + others > 0 && (
          <Notice tone="warn">
            It is in use. A rule that names something deleted does not work as it was written.
            <ul className="uses">
              {items.map(({ resource, noun, id, name, deletedWithIt }) => (
                <li key={`${resource}/${id}`}>
                  {humanize(noun)} <strong><Visible text={name} /></strong>
                  {deletedWithIt && ", which is deleted with it"}
                </li>
              ))}
              {others > 0 && <li>{others.toLocaleString("en")} not shown here</li>}
            </ul>
          </Notice>
        )
      }
    </Loaded>
  );
}
