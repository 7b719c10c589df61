import { useMutation } from "@tanstack/react-query";
import { send, type Schemas } from "../../api/client";
import { queries } from "../../api/queries";

export type Briefing = Schemas["Briefing"];
export type Argument = Schemas["Argument"];
export type Answering = ReturnType<typeof useAnswering>;

export const REFRESH_MS = 2000;
export const BRIEFING = "/api/surfaces/{id}/briefing";
export const APPROVE_RELEASE = "approve_release";
export const APPROVE_STEP = "approve_step";

/** Returns the tool's name if the surface asks to approve a call. */
export const toolToApprove = ({ kind, toolCall }: Briefing["surface"]) => (kind === "tool_approval" ? toolCall?.name : undefined);

/** Submits an answer as JSON text, so that numbers reach the server exactly as written. */
export function useAnswering(id: string, onAnswered: () => void) {
  const headers = { "Content-Type": "application/json" };
  return useMutation({
    mutationFn: (body: string) =>
      send(`/api/surfaces/${encodeURIComponent(id)}/resolve`, { method: "POST", headers, body }),
    onSuccess: async () => {
      await queries.invalidateQueries({ queryKey: ["get", BRIEFING] });
      onAnswered();
    },
  });
}

/** Builds a JSON object's text from values that are already JSON text. */
export function objectOf(members: [string, string][]): string {
  return `{${members.map(([name, json]) => `${JSON.stringify(name)}:${json}`).join(",")}}`;
}

export function submission(context: object, editedArgs?: string): string {
  const members = Object.entries(context).map(([name, value]): [string, string] => [
    name,
    JSON.stringify(value),
  ]);
  if (editedArgs) members.push(["editedArgs", editedArgs]);
  return `{"action":{"kind":"event","name":"urn:a2ui:submit","context":${objectOf(members)}}}`;
}
