import { Inbox as Tray } from "lucide-react";
import type { Section } from "../../shell/section";
import { Inbox, Waiting } from "./Inbox";

export const sections: Section[] = [
  { label: "Inbox", icon: Tray, pages: { "/inbox": Inbox, "/surfaces/:id": Inbox }, Count: Waiting },
];
