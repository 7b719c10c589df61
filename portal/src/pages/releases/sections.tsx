import "./releases.css";
import { Rocket } from "lucide-react";
import type { Section } from "../../shell/section";
import { ReleasePage } from "./ReleasePage";
import { Releases } from "./Releases";

export const releases: Section = {
  label: "Releases",
  icon: Rocket,
  group: "Release",
  roles: ["developer", "auditor"],
  pages: { "/admin/releases": Releases, "/admin/releases/:id": ReleasePage },
};
