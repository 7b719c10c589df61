/** The API client, typed from `openapi.json`. Every failure is thrown as a `Problem`. */
import createFetchClient from "openapi-fetch";
import createQueryClient from "openapi-react-query";
import type { components, paths } from "./schema";

export type Schemas = components["schemas"];

export class Problem extends Error {
  constructor(
    /** The HTTP status, or 0 if there was no response. */
    readonly status: number,
    readonly code: string,
    detail: string,
    readonly place: (string | number)[] = [],
  ) {
    super(detail);
  }

  get isTransient() {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

let person: Pick<Schemas["Me"], "id" | "tenantId"> | null = null;

/** Names the person whom this tab shows, and returns whether that is a change. Tabs share one cookie. */
export function actAs(next: typeof person): boolean {
  const isChange = next?.id !== person?.id || next?.tenantId !== person?.tenantId;
  person = next;
  return isChange;
}

const NOT_ANSWERING = "The orchestrator is not answering.";
const OFFLINE = "You are offline, so this was not sent, and it will not be sent later. Try again once you are back online.";
const UNKNOWN_OUTCOME = `${NOT_ANSWERING} It is not known whether this took effect, and it will not be sent again. Check the page once it has caught up.`;
const READS_BY_POST = ["/api/policies/replay"];

/** Sends what the typed client cannot: streams, downloads and paths built at run time. */
export async function send(input: Request | string, init?: RequestInit): Promise<Response> {
  const request = new Request(input, init);
  // Another site cannot set a header, so this proves that the request came from our own page.
  request.headers.set("X-Requested-With", "portal");
  if (person) request.headers.set("X-Signed-In-As", [person.tenantId, person.id].map(encodeURIComponent).join("/"));
  const isChange = request.method !== "GET" && !READS_BY_POST.includes(new URL(request.url).pathname);
  // It is tried even when offline, because a server on this computer is still within reach.
  const lost = !isChange ? `${NOT_ANSWERING} Try again shortly.` : navigator.onLine ? UNKNOWN_OUTCOME : OFFLINE;
  let response: Response;
  try {
    response = await fetch(request);
    // An answer that breaks off halfway is lost too.
    if (isChange) await response.clone().arrayBuffer();
  } catch (error) {
    throw request.signal.aborted ? error : new Problem(0, "unreachable", lost);
  }
  if (response.ok) return response;
  const problem = (await response.json().catch(() => ({}))) as Partial<Schemas["ProblemDocument"]>;
  // A proxy that gives up waiting answers in its own words, and the change may still have been made.
  if (isChange && response.status >= 500 && !problem.code) throw new Problem(response.status, "unreachable", UNKNOWN_OUTCOME);
  const detail = problem.detail ?? `The server answered ${response.status}.`;
  throw new Problem(response.status, problem.code ?? "unexpected", detail, problem.place ?? []);
}

export const client = createFetchClient<paths>({ fetch: send });
export const api = createQueryClient(client);
