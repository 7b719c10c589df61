/** Reduces a run's AG-UI events to the parts that the chat shows. */
import type { Schemas } from "../../api/client";
import { filePartsOf, type ContentPart } from "../../ui/Files";

type Content = Schemas["RunView"]["input"];

export interface Call {
  kind: "call";
  id: string;
  name: string;
  arguments: string;
  /** The agent that this call delegates to. */
  delegate?: string;
  result?: string;
  files?: ContentPart[];
  /** The format is "code: message". */
  error?: string;
}

export type Part =
  | Call
  | { kind: "text" | "reasoning"; id: string; text: string }
  | { kind: "surface"; id: string }
  | { kind: "phase"; id: string; isEnd: boolean };

export type RunEvent =
  | { type: "TEXT_MESSAGE_CONTENT" | "REASONING_MESSAGE_CONTENT"; messageId: string; delta: string }
  | { type: "TOOL_CALL_START"; toolCallId: string; toolCallName: string }
  | { type: "TOOL_CALL_ARGS"; toolCallId: string; delta: string }
  | { type: "TOOL_CALL_RESULT"; toolCallId: string; content: Content; metadata?: { error?: string } }
  | { type: "SUBAGENT_STARTED"; name: string; parentToolCallId?: string }
  | { type: "STEP_STARTED" | "STEP_FINISHED"; stepName: string }
  | { type: "ACTIVITY_SNAPSHOT"; messageId: string; activityType?: string; content?: { surface?: unknown } }
  | { type: "MESSAGES_SNAPSHOT"; messages: { id: string }[] }
  | { type: "RUN_FINISHED" | "RUN_ERROR" };

export function textOf(content: Content | null): string {
  if (!Array.isArray(content)) return content ?? "";
  return content.flatMap(({ text }) => (typeof text === "string" ? [text] : [])).join("\n");
}

/** Returns the agent to which the call passes the conversation, if it is a handoff. */
export function handoffOf(call: Call): string | undefined {
  if (call.name !== "invoke_agent") return undefined;
  try {
    const { handoff, agentId } = JSON.parse(call.arguments) as { handoff?: unknown; agentId?: unknown };
    return handoff === true && typeof agentId === "string" ? agentId : undefined;
  } catch {
    return undefined;
  }
}

export function withEvent(parts: Part[], event: RunEvent): Part[] {
  switch (event.type) {
    case "TEXT_MESSAGE_CONTENT":
    case "REASONING_MESSAGE_CONTENT": {
      const kind = event.type === "TEXT_MESSAGE_CONTENT" ? "text" : "reasoning";
      const { messageId: id, delta } = event;
      const begun = parts.find((part) => part.kind === kind && part.id === id);
      if (begun?.kind !== kind) return [...parts, { kind, id, text: delta }];
      return parts.map((part) => (part === begun ? { ...begun, text: begun.text + delta } : part));
    }
    case "TOOL_CALL_START":
      return [...parts, { kind: "call", id: event.toolCallId, name: event.toolCallName, arguments: "" }];
    case "TOOL_CALL_ARGS":
      return withCall(parts, event.toolCallId, { arguments: event.delta });
    case "TOOL_CALL_RESULT":
      return withCall(parts, event.toolCallId, { result: textOf(event.content), files: filePartsOf(event.content), error: event.metadata?.error });
    case "SUBAGENT_STARTED":
      return withCall(parts, event.parentToolCallId, { delegate: event.name });
    case "STEP_STARTED":
    case "STEP_FINISHED":
      return [...parts, { kind: "phase", id: event.stepName, isEnd: event.type === "STEP_FINISHED" }];
    case "ACTIVITY_SNAPSHOT":
      // An agent's own activity is nothing that a person can answer.
      if (event.activityType !== "a2ui-surface" || !event.content?.surface) return parts;
      if (parts.some(({ kind, id }) => kind === "surface" && id === event.messageId)) return parts;
      return [...parts, { kind: "surface", id: event.messageId }];
    case "MESSAGES_SNAPSHOT": {
      // A snapshot removes the text of a failed attempt.
      const kept = new Set(event.messages.map(({ id }) => id));
      return parts.filter((part) => !("text" in part) || kept.has(part.id));
    }
    default:
      return parts;
  }
}

/** Updates the latest call with this id, because an agent may reuse ids. */
function withCall(parts: Part[], id: string | undefined, news: Partial<Call>): Part[] {
  const call = parts.filter((part): part is Call => part.kind === "call" && part.id === id).at(-1);
  return parts.map((part) => (call && part === call ? { ...call, ...news } : part));
}
