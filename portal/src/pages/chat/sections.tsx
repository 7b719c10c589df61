import type { Section } from "../../shell/section";

export const sections: Section[] = [];
