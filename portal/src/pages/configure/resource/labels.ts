import type { ComponentType, ReactNode } from "react";
import type { Body } from "./data";
import type { Schema } from "./openapi";

export interface ControlProps {
  label: string;
  hint?: string;
  schema: Schema;
  value: unknown;
  /** The whole form, for a control whose choices depend on another field. */
  form: Body;
  onChange: (value: unknown) => void;
}

/** A list of objects that a field names one of. */
export interface Source {
  path: string;
  /** The noun with its article. */
  one: string;
  /** The field by which the server keeps the reference. By default, the id. */
  by?: "id" | "name" | "callableName";
  builtIn?: string[];
  /** How a suggestion writes an object's name. */
  spell?: (value: string) => string;
  /** What it means if a typed name is not in the list. */
  ifUnknown?: string;
}

export const AGENTS: Source = { path: "/api/agents", one: "an agent" };
export const TOOL_NAMES: Source = { path: "/api/tools", one: "a tool", by: "callableName", builtIn: ["invoke_agent"] };
const ACCOUNTS: Source = { path: "/api/users", one: "a user", ifUnknown: "It has no effect until an account has exactly this ID." };
const USERS: Source = { ...ACCOUNTS, ifUnknown: "It has effect only for a service’s user, or a later account, with exactly this ID." };

/** Details of a field that its schema does not give. */
export interface FieldNotes {
  label?: string;
  hint?: string;
  /** Whether the field is read-only after creation. */
  fixed?: boolean;
  secret?: boolean;
  required?: boolean;
  /** Lifts `required`, given what the form holds. */
  optional?: (form: Record<string, unknown>) => boolean;
  /** The list that the value, or each of its items, is chosen from. */
  oneOf?: Source;
  /** A list that offers values, although others are allowed. */
  suggests?: Source;
  /** What an empty list means, where that differs from leaving the field unset. */
  none?: string;
  /** Replaces the control that the schema would give. */
  Control?: ComponentType<ControlProps>;
  /** Replaces the way that the detail page shows the value. */
  show?: (value: never) => ReactNode;
  /** Whether the value is long, and so collapsed by default. */
  folded?: boolean;
  /**
   * Whether the form shows the field, given the saved object. A field with a value is always shown.
   */
  applies?: (saved: Record<string, unknown>) => boolean;
}

export type Notes = Record<string, FieldNotes>;

/** The notes for fields that mean the same in every resource. */
const COMMON: Notes = {
  agentId: { label: "Agent", oneOf: AGENTS, fixed: true },
  callerId: { label: "Calling agent", oneOf: AGENTS, fixed: true },
  toolId: { label: "Tool", oneOf: { path: "/api/tools", one: "a tool" }, fixed: true },
  skillId: { label: "Skill", oneOf: { path: "/api/skills", one: "a skill" }, fixed: true },
  userId: { label: "User", suggests: USERS },
  accountId: { suggests: ACCOUNTS },
  ownerId: { suggests: ACCOUNTS },
  users: { suggests: ACCOUNTS },
  id: { fixed: true },
  agUiUrl: { label: "AG-UI address" },
  a2aUrl: { label: "A2A address", hint: "The base under which its card lies." },
  url: { label: "Address" },
  headers: { hint: "One “Name: value” on each line. The values are never shown again: a name alone keeps its stored value." },
  approvalPolicy: { oneOf: { path: "/api/approval-policies", one: "an approval policy", by: "name" }, hint: "Choosing one requires approval." },
  permissions: { hint: "Read shows the tool and execute calls it. Without write, a tool of the category write is denied, and any other that is not read-only waits for approval." },
};

export function humanize(name: string): string {
  const words = name
    .replace(/(?<=[a-z])(?=[A-Z])|-/g, " ")
    .toLowerCase()
    .replace(/ seconds$/, " (seconds)")
    .replace(/\b(mcp|id|usd|http|url)\b/g, (letters) => letters.toUpperCase());
  return words.charAt(0).toUpperCase() + words.slice(1);
}

export function notesOn(name: string, notes: Notes = {}): FieldNotes & { label: string } {
  return { label: humanize(name), ...COMMON[name], ...notes[name] };
}

export const labelOf = (path: string, notes?: Notes) => path.split(".").map((name) => notesOn(name, notes).label).join(" › ");

/** Replaces the API field names in a server message, which are in backticks, with their labels. */
export function withLabels(message: string, notes?: Notes): string {
  return message.replace(/`([\w.]+)`(?=:| must| is )/g, (_, path: string) => labelOf(path, notes));
}

export const counted = (n: number, noun: string) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
