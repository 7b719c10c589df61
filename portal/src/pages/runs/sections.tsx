import "./runs.css";
import { Activity, ChartColumn, TrendingDown } from "lucide-react";
import type { Section } from "../../shell/section";
import { LessToApprove } from "./LessToApprove";
import { Overview } from "./Overview";
import { RunPage } from "./RunPage";
import { Runs } from "./Runs";

export const sections: Section[] = [
  { label: "Runs", icon: Activity, pages: { "/runs": Runs, "/runs/:id": RunPage } },
  { label: "Overview", icon: ChartColumn, roles: ["auditor"], pages: { "/admin/overview": Overview } },
  { label: "Less to approve", icon: TrendingDown, roles: ["auditor"], pages: { "/admin/less-to-approve": LessToApprove } },
];
