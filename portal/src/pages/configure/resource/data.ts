import { useQuery } from "@tanstack/react-query";
import { send } from "../../../api/client";
import { withQuery, type Filters } from "../../../api/queries";
import { useMe } from "../../../shell/me";
import { useOpenApi } from "./openapi";

export type Body = Record<string, unknown>;

export interface Versioned {
  id: string;
  updatedAt: string;
}

/** The fields that every configuration resource has. */
export interface Stored extends Versioned {
  name?: string;
  status: string;
  ownerId: string;
  requestedChange?: Body | null;
}

export const within = (path: string, id: string) => `${path}/${encodeURIComponent(id)}`;

export const pageOf = (path: string) => path.replace("/api/", "/admin/");

/** With `seen`, the server refuses the request if the object has changed since. */
export async function ask<Answer>(method: string, path: string, body?: Body, seen?: Versioned): Promise<Answer> {
  const headers = { "Content-Type": "application/json", ...(seen && { "If-Match": `"${seen.updatedAt}"` }) };
  const response = await send(path, { method, headers, body: body && JSON.stringify(body) });
  return (response.status === 204 ? null : await response.json()) as Answer;
}

export async function everyPage<Item>(path: string, filters: Filters = {}): Promise<Item[]> {
  const items: Item[] = [];
  let cursor: string | null = null;
  do {
    const next: string = withQuery(path, { ...filters, limit: 1000, cursor });
    const page = await ask<{ items: Item[]; nextCursor: string | null }>("GET", next);
    items.push(...page.items);
    cursor = page.nextCursor;
  } while (cursor);
  return items;
}

/** Fetches a whole list. Use it only for configuration, which does not grow with traffic. */
export function useAll<Item>(path: string, enabled = true) {
  return useQuery({ queryKey: ["all", path], queryFn: () => everyPage<Item>(path), enabled });
}

export const SCHEDULES = "/api/schedules";
const RUNNERS = ["user", "service", "developer"] as const;

/** Hides buttons from users that the server would refuse. The server makes the real check. */
export function useMayWrite(path: string, ownerId?: string): boolean {
  const me = useMe();
  const developersWrite = useOpenApi().data?.requestable.includes(path) ?? false;
  const writesOwn = (developersWrite && me.has("developer")) || (path === SCHEDULES && RUNNERS.some((role) => me.has(role)));
  return me.has("admin") || (writesOwn && (ownerId ?? me.id) === me.id);
}
