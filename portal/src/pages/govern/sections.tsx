import "./govern.css";
import { OctagonX, Scale, ScrollText } from "lucide-react";
import type { Section } from "../../shell/section";
import { Audit } from "./Audit";
import { Policies } from "./Policies";
import { PolicyEditor, SavedPolicy } from "./PolicyEditor";
import { StopCount, Stops } from "./Stops";

const governing: Pick<Section, "group" | "roles"> = { group: "Govern", roles: ["auditor"] };

export const sections: Section[] = [
  {
    ...governing,
    label: "Policies",
    icon: Scale,
    pages: { "/admin/policies": Policies, "/admin/policies/:id": SavedPolicy, "/admin/new-policy": PolicyEditor },
  },
  { ...governing, label: "Audit trail", icon: ScrollText, pages: { "/admin/audit": Audit } },
  { ...governing, label: "Emergency stop", icon: OctagonX, pages: { "/admin/stops": Stops }, Count: StopCount },
];
