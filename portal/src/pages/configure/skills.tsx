import { BookOpen } from "lucide-react";
import type { Schemas } from "../../api/client";
import { Badge } from "../../ui/Badge";
import { Delete, Edit } from "./resource/actions";
import { useMayWrite, within } from "./resource/data";
import { Tags } from "./resource/Facts";
import { resource } from "./resource/pages";
import { Part, Rows } from "./resource/Part";

export function SkillsOfAgent({ item }: { item: Schemas["Agent"] }) {
  const path = `${within("/api/agents", item.id)}/skills`;
  const mayWrite = useMayWrite("/api/agents", item.ownerId);
  const notes = { version: { hint: "Left empty, it gets the latest." } };
  return (
    <Part title="Skills" about="The instructions that it is given." action={mayWrite && <Edit title="Add a skill" path={path} notes={notes} />}>
      <Rows<Schemas["SkillAssignment"]>
        path={path}
        columns={{ Skill: ({ skillId }) => skillId, Version: ({ version }) => version ?? "The latest" }}
        action={mayWrite && (({ id, skillId }) => <Delete verb="Remove" what={skillId} path={within("/api/skill-assignments", id)} />)}
      />
    </Part>
  );
}

export const skills = resource<Schemas["Skill"]>({
  path: "/api/skills",
  label: "Skills",
  noun: "skill",
  icon: BookOpen,
  about: "Instructions that are written once and given to several agents.",
  roles: ["developer", "auditor"],
  columns: {
    Version: ({ version }) => version,
    Visibility: ({ visibility }) => <Badge>{visibility}</Badge>,
    Tags: ({ tags }) => <Tags of={tags} />,
    Owner: ({ ownerId }) => ownerId,
  },
  deleting: "Agents that have it lose it.",
});
