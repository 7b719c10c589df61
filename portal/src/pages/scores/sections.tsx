import "./scores.css";
import { FlaskConical, ListChecks } from "lucide-react";
import type { Section } from "../../shell/section";
import { Comparison } from "./Comparison";
import { DatasetPage, Datasets } from "./Datasets";
import { EvaluationPage } from "./EvaluationPage";
import { Evaluations } from "./Evaluations";

const releasing: Pick<Section, "group" | "roles"> = { group: "Release", roles: ["developer", "auditor"] };

export const sections: Section[] = [
  {
    ...releasing,
    label: "Evaluations",
    icon: FlaskConical,
    pages: { "/admin/evaluations": Evaluations, "/admin/evaluations/:id": EvaluationPage, "/admin/evaluations/:id/comparison": Comparison },
  },
  { ...releasing, label: "Datasets", icon: ListChecks, pages: { "/admin/datasets": Datasets, "/admin/datasets/:id": DatasetPage } },
];
