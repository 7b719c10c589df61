import { Plug } from "lucide-react";
import type { Section } from "../../shell/section";
import { Connections } from "./Connections";

export const connections: Section = { label: "Connections", icon: Plug, pages: { "/connections": Connections } };
