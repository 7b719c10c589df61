import "./runs.css";
import { Activity, ChartColumn, ListChecks } from "lucide-react";
import type { Section } from "../../shell/section";
import { LessToApprove } from "./LessToApprove";
import { Overview } from "./Overview";
import { RunPage } from "./RunPage";
import { Runs } from "./Runs";

export const sections: Section[] = [
  { label: "Runs", icon: Activity, pages: { "/runs": Runs, "/runs/:id": RunPage } },
  { label: "Overview", icon: ChartColumn, roles: ["auditor"], pages: { "/admin/overview": Overview } },
  { label: "Less to approve", icon: ListChecks, group: "Govern", roles: ["auditor"], pages: { "/admin/less-to-approve": LessToApprove } },
];
