import { Tag, Wallet } from "lucide-react";
import { api, type Schemas } from "../../api/client";
import { Loaded } from "../../ui/states";
import { Table } from "../../ui/Table";
import { Visible } from "../../ui/Visible";
import { dollars, formatCost, whole } from "../runs/figures";
import { resource } from "./resource/pages";
import { Part } from "./resource/Part";

type Budget = Schemas["Budget"];

function covered({ agentId, userId, accountId, eachUser }: Budget): string {
  const of = accountId ? ` of ${accountId}` : "";
  if (agentId) return `The agent ${agentId}`;
  if (userId) return `The user ${userId}${of}`;
  return eachUser ? `Each user${of}` : "The whole tenant";
}

const most = ({ maxCostUsd, maxTokens, period }: Budget) =>
  `${[maxCostUsd && dollars(maxCostUsd), maxTokens && `${whole(maxTokens)} tokens`].filter(Boolean).join(" or ")} a ${period}`;

function useSpend({ period, agentId, userId, accountId, eachUser }: Budget) {
  const from = period === "day" ? new Date().toISOString().slice(0, 10) : undefined;
  const whose = { agentId, userId, accountId: userId ? accountId : undefined };
  const query = { by: eachUser ? "user" : "model", from, to: from, ...whose, limit: 50 } as const;
  return api.useQuery("get", "/api/usage", { params: { query } }, { refetchInterval: 10_000 });
}

function Spent({ item }: { item: Budget }) {
  return (
    <Loaded query={useSpend(item)}>
      {({ total, items, hasMore }) => (
        <Part
          title={item.period === "day" ? "Spent today" : "Spent this month"}
          about={`${whole(total.totalTokens)} tokens. Cost: ${formatCost(total)}.${hasMore ? " The dearest are listed." : ""}`}
        >
          {items.length > 0 && (
            <Table
              items={items.map((each) => ({ ...each, id: `${each.accountId}/${each.key}` }))}
              columns={{
                [item.eachUser ? "User" : "Model"]: ({ key, accountId }) => (
                  <Visible text={accountId && accountId !== key ? `${key}, through ${accountId}` : key || "Not named"} />
                ),
                Tokens: ({ totalTokens }) => whole(totalTokens),
                Cost: formatCost,
              }}
            />
          )}
        </Part>
      )}
    </Loaded>
  );
}

export const budgets = resource<Budget>({
  path: "/api/budgets",
  label: "Budgets",
  noun: "budget",
  icon: Wallet,
  about: "What the tenant, an agent or a user may spend in a day or a month, by UTC.",
  roles: ["auditor"],
  columns: { Covers: (item) => <Visible text={covered(item)} />, Limit: most },
  notes: { agentId: { fixed: false, hint: "With no agent and no user, it covers the whole tenant." } },
  parts: [Spent],
});

export const prices = resource<Schemas["Price"]>({
  path: "/api/prices",
  label: "Prices",
  noun: "price",
  icon: Tag,
  about: "Dollars per million tokens, for models that the built-in list lacks or that you get at another rate.",
  roles: ["auditor"],
  columns: {
    Model: ({ provider, model }) => <Visible text={provider ? `${provider}/${model}` : model} />,
    Input: ({ inputUsd }) => dollars(inputUsd),
    Output: ({ outputUsd }) => dollars(outputUsd),
  },
  notes: { model: { hint: "As agents report it. * stands for all that have no other price." } },
});
