/** Limits the cost of rendering, because a tiny surface can demand unbounded work from the tab. */
import { createFunctionImplementation, RegexApi, type SurfaceModel } from "@a2ui/web_core/v0_9";
import { RE2JS } from "re2js";

const MAX_DRAWN = 5000;
const MAX_PATTERN = 500;
const MAX_MATCHING_STEPS = 1_000_000;

interface Parent {
  child?: string;
  trigger?: string;
  content?: string;
  tabs?: { child: string }[];
  children?: string[] | { componentId: string; path: string };
}

/** Counts the components that would be rendered, because templates and shared children multiply. */
export function isTooLarge(surfaces: Pick<SurfaceModel, "componentsModel" | "dataModel">[]): boolean {
  const found = surfaces.map((surface) => ({ surface, id: "root", scope: "" }));
  // The loop also visits the items that it appends.
  for (const { surface, id, scope } of found) {
    const parent: Parent = surface.componentsModel.get(id)?.properties ?? {};
    const { child, trigger, content, tabs = [], children = [] } = parent;
    const named = [child, trigger, content, ...tabs.map((tab) => tab.child)].concat(
      Array.isArray(children) ? children : [],
    );
    for (const id of named) if (id !== undefined) found.push({ surface, id, scope });
    if (!Array.isArray(children)) {
      const path = children.path.startsWith("/") ? children.path : `${scope}/${children.path}`;
      const rows: unknown = surface.dataModel.get(path);
      for (const n of Array.isArray(rows) ? rows.keys() : []) {
        found.push({ surface, id: children.componentId, scope: `${path}/${n}` });
      }
    }
    if (found.length > MAX_DRAWN) return true;
  }
  return false;
}

/**
 * Matches in linear time. The server refuses patterns that RE2 cannot read, and a check that still
 * cannot run fails.
 */
export const regex = createFunctionImplementation(RegexApi, ({ pattern, value }) => {
  if (pattern.length > MAX_PATTERN) return false;
  try {
    const compiled = RE2JS.compile(RE2JS.translateRegExp(pattern));
    return compiled.programSize() * value.length <= MAX_MATCHING_STEPS && compiled.matcher(value).find();
  } catch {
    return false;
  }
});
