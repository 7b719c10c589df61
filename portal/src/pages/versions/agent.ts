/** Helpers shared by the pages about an agent's versions, scores and releases. */
import { api, type Schemas } from "../../api/client";
import { useMe } from "../../shell/me";
import { useMayWrite, within } from "../configure/resource/data";

export type Agent = Schemas["Agent"];

export const AGENTS = "/api/agents";

export const agentPage = (id: string) => within("/admin/agents", id);
export const differencesPage = (id: string, from: number, to: number) => `${agentPage(id)}/differences?from=${from}&to=${to}`;

/** Developers can see that others' agents exist, but cannot see their history. */
export function useMayInspect({ ownerId }: Agent): boolean {
  const me = useMe();
  return me.has("auditor") || me.id === ownerId;
}

export function useMayControl(id: string): boolean {
  const { data } = api.useQuery("get", "/api/agents/{id}", { params: { path: { id } } });
  return useMayWrite(AGENTS, data?.ownerId) && data !== undefined;
}
