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

/** Details of a field that its schema does not give. */
export interface FieldNotes {
  label?: string;
  hint?: string;
  /** Whether the field is read-only after creation. */
  fixed?: boolean;
  secret?: boolean;
  required?: boolean;
  /** The API path of the list that the value is chosen from. */
  oneOf?: string;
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
  agentId: { label: "Agent", oneOf: "/api/agents", fixed: true },
  callerId: { label: "Calling agent", oneOf: "/api/agents", fixed: true },
  toolId: { label: "Tool", oneOf: "/api/tools", fixed: true },
  skillId: { label: "Skill", oneOf: "/api/skills", fixed: true },
  userId: { label: "User" },
  id: { fixed: true },
  agUiUrl: { label: "AG-UI address" },
  a2aUrl: { label: "A2A address", hint: "The base under which its card lies." },
  url: { label: "Address" },
  headers: { hint: "One “Name: value” on each line. The values are never shown again." },
  approvalPolicy: { oneOf: "/api/approval-policies", hint: "Choosing one requires approval." },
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

/** Replaces the API field names in a server message, which are in backticks, with their labels. */
export function withLabels(message: string, notes?: Notes): string {
  const labels = (path: string) => path.split(".").map((name) => notesOn(name, notes).label);
  return message.replace(/`([\w.]+)`(?=:| must| is )/g, (_, path: string) => labels(path).join(" › "));
}

export const counted = (n: number, noun: string) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
