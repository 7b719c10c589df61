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

/** Sends what the typed client cannot: streams, downloads and paths built at run time. */
export async function send(input: Request | string, init?: RequestInit): Promise<Response> {
  const request = new Request(input, init);
  // Another site cannot set a header, so this proves that the request came from our own page.
  request.headers.set("X-Requested-With", "portal");
  const response = await fetch(request).catch((error: unknown) => {
    if (request.signal.aborted) throw error;
    throw new Problem(0, "unreachable", "The orchestrator is not answering. Try again shortly.");
  });
  if (response.ok) return response;
  const problem = (await response.json().catch(() => ({}))) as Partial<Schemas["ProblemDocument"]>;
  const detail = problem.detail ?? `The server answered ${response.status}.`;
  throw new Problem(response.status, problem.code ?? "unexpected", detail, problem.place ?? []);
}

export const client = createFetchClient<paths>({ fetch: send });
export const api = createQueryClient(client);
