import { sections as chat } from "./pages/chat/sections";
import { sections as configure } from "./pages/configure/sections";
import { connections } from "./pages/connections/sections";
import { sections as govern } from "./pages/govern/sections";
import { sections as inbox } from "./pages/inbox/sections";
import { memory, memorySettings } from "./pages/memory/sections";
import { releases } from "./pages/releases/sections";
import { sections as runs } from "./pages/runs/sections";
import { sections as scores } from "./pages/scores/sections";

export const SECTIONS = [...inbox, ...chat, ...runs, memory, connections, releases, ...scores, ...govern, ...configure, memorySettings];
