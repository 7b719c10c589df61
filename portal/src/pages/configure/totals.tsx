import { Sigma } from "lucide-react";
import type { Schemas } from "../../api/client";
import { Visible } from "../../ui/Visible";
import { Tags } from "./resource/Facts";
import { TOOL_NAMES } from "./resource/labels";
import { resource } from "./resource/pages";
import { Part } from "./resource/Part";
import { Per, Sum, Window, windowInWords } from "./totalControls";

type Total = Schemas["Total"];

function Usage({ item: { name, sum, tools, counts } }: { item: Total }) {
  const total = `context.totals.${name}`;
  const limit = sum ? `${total}.greaterThan(decimal("500.0"))` : `${total} > 10`;
  const isPrecondition = !sum && counts === "succeeded";
  const actions = (isPrecondition ? ["ANOTHER_TOOL"] : tools).map((tool) => `Action::"${tool}"`).join(", ");
  return (
    <Part title="Use it in a policy" about="A total limits nothing until a policy reads it. For example:">
      <pre>{`forbid (principal, action in [${actions}], resource)\nwhen { ${isPrecondition ? `${total} == 0` : limit} };`}</pre>
    </Part>
  );
}

export const totals = resource<Total>({
  path: "/api/totals",
  label: "Totals",
  noun: "total",
  icon: Sigma,
  about: "Counts and sums of past calls, such as today’s refunds to one customer, for policies to read.",
  roles: ["auditor"],
  columns: {
    Tools: ({ tools }) => <Tags of={tools} />,
    "Adds up": ({ sum }) => (sum ? <Visible text={sum} /> : "Calls"),
    "Separately for each": ({ per }) => (per?.length ? <Tags of={per} /> : "One for all"),
    Window: ({ windowSeconds }) => windowInWords(windowSeconds),
  },
  notes: {
    name: { fixed: true, hint: "Letters, digits and underscores. A policy reads it as context.totals.NAME." },
    tools: { hint: "The tools whose calls it covers.", oneOf: TOOL_NAMES },
    sum: { label: "Adds up", Control: Sum },
    per: { label: "Separately for each", hint: "With none, all calls share one total. Without session, a new conversation does not reset it.", Control: Per },
    windowSeconds: { label: "Window", hint: "How far back it looks. Leave it empty for no time limit.", Control: Window, show: windowInWords },
    counts: { hint: "For a limit, choose attempted: every call that may have run. For “only after…”, choose succeeded." },
  },
  parts: [Usage],
});
