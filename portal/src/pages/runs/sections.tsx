import "./runs.css";
import { Activity, ChartColumn } from "lucide-react";
import type { Section } from "../../shell/section";
import { Overview } from "./Overview";
import { RunPage } from "./RunPage";
import { Runs } from "./Runs";

export const sections: Section[] = [
  { label: "Runs", icon: Activity, pages: { "/runs": Runs, "/runs/:id": RunPage } },
  { label: "Overview", icon: ChartColumn, roles: ["auditor"], pages: { "/admin/overview": Overview } },
];
