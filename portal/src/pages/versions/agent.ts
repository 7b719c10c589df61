/** What the pages about an agent's versions, scores and releases have in common. */
import { api, type Schemas } from "../../api/client";
import { useMe } from "../../shell/me";
import { useMayWrite, within } from "../configure/resource/data";

export type Agent = Schemas["Agent"];

export const AGENTS = "/api/agents";

export const agentPage = (id: string) => within("/admin/agents", id);
export const differencesPage = (id: string, from: number, to: number) => `${agentPage(id)}/differences?from=${from}&to=${to}`;

/** Developers see that others' agents exist, but not their past. */
export function useMayLookInto({ ownerId }: Agent): boolean {
  const me = useMe();
  return me.has("auditor") || me.id === ownerId;
}

export function useMaySteer(id: string): boolean {
  const { data } = api.useQuery("get", "/api/agents/{id}", { params: { path: { id } } });
  return useMayWrite(AGENTS, data?.ownerId) && data !== undefined;
}
