import { MutationCache, QueryCache, QueryClient, useInfiniteQuery } from "@tanstack/react-query";
import { actAs, Problem, send, type Schemas } from "./client";

export const ME = ["me"];

export const isOtherPerson = (error: unknown) => error instanceof Problem && error.code === "signed_in_as_another";

const checkPerson = () => void queries.invalidateQueries({ queryKey: ME }, { cancelRefetch: false });

function noticeSignOut(error: unknown) {
  if (error instanceof Problem && error.status === 401) queries.setQueryData(ME, null);
}

export const queries: QueryClient = new QueryClient({
  queryCache: new QueryCache({
    onError: (error, { queryKey }) => {
      noticeSignOut(error);
      if (isOtherPerson(error) && queryKey[0] !== ME[0]) checkPerson();
    },
  }),
  // A change may affect any query, so all are invalidated. Only visible ones refetch.
  mutationCache: new MutationCache({
    onError: noticeSignOut,
    onSettled: () => void queries.invalidateQueries(),
  }),
  defaultOptions: {
    // By default a change made offline is held and sent on reconnecting, when its author may have changed their mind.
    mutations: { networkMode: "always", retry: false },
    queries: {
      networkMode: "always",
      refetchOnReconnect: true,
      retry: (failures, error) => error instanceof Problem && error.isTransient && failures < 2,
      // Retry, so that an open page recovers by itself when the server is back.
      refetchInterval: ({ state }) =>
        state.error instanceof Problem && state.error.isTransient ? 2000 : false,
    },
  },
});

const tabs = new BroadcastChannel("sign-in");
tabs.onmessage = checkPerson;

queries.getQueryCache().subscribe(({ type, query }) => {
  if (type !== "updated" || query.queryKey[0] !== ME[0]) return;
  const me = query.state.data as Schemas["Me"] | null | undefined;
  if (me === undefined || !actAs(me)) return;
  // One person's data must not be shown to the next.
  if (me) queries.removeQueries({ predicate: ({ queryKey }) => queryKey[0] !== ME[0] });
  tabs.postMessage("changed");
});

/** A `refetchInterval` that polls until the object has finished. */
export function whileLive({ state: { data, error } }: { state: { data?: { finishedAt: string | null }; error: unknown } }) {
  return (error instanceof Problem ? error.isTransient : !data?.finishedAt) && 1000;
}

export type Filters = Record<string, string | number | boolean | null | undefined>;

export function withQuery(path: string, filters: Filters): string {
  const given = Object.entries(filters).filter(([, value]) => value != null && value !== "");
  return `${path}?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}`;
}

/** Fetches any list in the API, one page at a time. */
export function useList<Item>(path: string, filters: Filters = {}, refetchInterval?: number) {
  const query = useInfiniteQuery({
    queryKey: ["list", path, filters],
    initialPageParam: null as string | null,
    queryFn: async ({ pageParam: cursor, signal }) => {
      const response = await send(withQuery(path, { limit: 50, ...filters, cursor }), { signal });
      return (await response.json()) as { items: Item[]; nextCursor: string | null };
    },
    getNextPageParam: (page) => page.nextCursor,
    ...(refetchInterval && { refetchInterval }),
  });
  return { query, items: query.data?.pages.flatMap((page) => page.items) ?? [] };
}
