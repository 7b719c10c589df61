import { MessagesSquare } from "lucide-react";
import { lazy } from "react";
import type { Section } from "../../shell/section";

const Chat = lazy(() => import("./Chat"));

export const sections: Section[] = [
  {
    label: "Chat",
    icon: MessagesSquare,
    roles: ["user", "service", "developer"],
    pages: { "/chat": Chat, "/chat/new/:agentId": Chat, "/chat/:sessionId": Chat },
  },
];
