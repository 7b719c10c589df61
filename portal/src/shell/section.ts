import type { LucideIcon } from "lucide-react";
import type { ComponentType } from "react";
import type { Role } from "./me";

/** One entry of the navigation, with the pages beneath it. */
export interface Section {
  label: string;
  icon: LucideIcon;
  group?: "Configure" | "Govern" | "Release";
  /** Who sees it, besides administrators. Left out: everyone. */
  roles?: Role[];
  /** The first is where the entry leads. The server must know each path's first step. */
  pages: Record<string, ComponentType>;
  /** Shown beside the label. */
  Count?: ComponentType;
}
