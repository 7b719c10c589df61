import { useQuery } from "@tanstack/react-query";
import { CheckCheck } from "lucide-react";
import { Page } from "../../ui/Page";
import { Empty, Loaded } from "../../ui/states";
import { When } from "../../ui/time";
import { Visible } from "../../ui/Visible";
import { everyPage, type Stored } from "./resource/data";
import { Facts } from "./resource/Facts";
import { useOpenApi } from "./resource/openapi";
import { Decision, isWaiting, RequestedChange } from "./resource/Request";
import { humanize } from "./resource/labels";

async function waitingAt(path: string) {
  return (await everyPage<Stored>(path)).filter(isWaiting).map((item) => ({ path, item }));
}

function useRequests() {
  const { data: openApi, error } = useOpenApi();
  const requests = useQuery({
    queryKey: ["requests"],
    enabled: Boolean(openApi),
    queryFn: async () => (await Promise.all(openApi?.requestable.map(waitingAt) ?? [])).flat(),
  });
  const data = requests.data?.toSorted((a, b) => a.item.updatedAt.localeCompare(b.item.updatedAt));
  return { data: openApi && data && { requests: data, openApi }, error: error ?? requests.error };
}

export function Requests() {
  return (
    <Page narrow title="Requests" about="What developers have asked for. None of it holds until you approve.">
      <Loaded query={useRequests()}>
        {({ requests, openApi }) =>
          requests.length ? (
            requests.map(({ path, item }) => (
              <article key={`${path}/${item.id}`} className="card stack">
                <div>
                  <h2>
                    {humanize(path.slice("/api/".length, -1))} <Visible text={item.name ?? item.id} />
                  </h2>
                  <p className="muted">
                    {item.requestedChange ? "A change" : "New"}, asked for by {item.ownerId} <When at={item.updatedAt} />
                  </p>
                </div>
                {item.requestedChange ? (
                  <RequestedChange item={item} schema={openApi.bodyOf(path)} />
                ) : (
                  <Facts schema={openApi.bodyOf(path)} of={{ ...item, id: null, name: null }} />
                )}
                <Decision path={path} item={item} />
              </article>
            ))
          ) : (
            <div className="card">
              <Empty icon={CheckCheck} title="No request waits">
                Developers’ new tools, grants and delegates come here, as do their changes to what others rely on.
              </Empty>
            </div>
          )
        }
      </Loaded>
    </Page>
  );
}
