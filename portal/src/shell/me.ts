import { createContext, use } from "react";
import type { Schemas } from "../api/client";

export type Role = Schemas["Role"];

export const MeContext = createContext<Schemas["Me"] | null>(null);

export function useMe() {
  const me = use(MeContext);
  if (!me) throw new Error("Nobody is signed in.");
  /** An administrator has every role. */
  const has = (...roles: Role[]) => me.roles.some((role) => role === "admin" || roles.includes(role));
  return { ...me, has };
}
