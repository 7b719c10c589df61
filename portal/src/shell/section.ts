import type { LucideIcon } from "lucide-react";
import type { ComponentType } from "react";
import type { Role } from "./me";

/** One navigation entry and its pages. */
export interface Section {
  label: string;
  icon: LucideIcon;
  group?: "Configure" | "Govern" | "Release";
  /** The roles that see it, besides administrators. By default everyone does. */
  roles?: Role[];
  /** The entry links to the first page. The server must know the first segment of each path. */
  pages: Record<string, ComponentType>;
  /** A count to show beside the label. */
  Count?: ComponentType;
}
