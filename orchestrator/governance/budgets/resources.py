"""The budget and price resources. A budget limits spending for a day or a month."""

from datetime import date

from orchestrator.domain.errors import Invalid
from orchestrator.domain.principals import Origin
from orchestrator.governance.budgets import payers
from orchestrator.governance.budgets.tables import (
    ANY_MODEL,
    Budget,
    BudgetSpec,
    Price,
    PriceSpec,
    price_key,
)
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.resource import Resource, get_referenced, plain_name
from orchestrator.registry.agents.tables import Agent


class Budgets(Resource[BudgetSpec, Budget]):
    name = "budgets"
    noun = "budget"
    spec = BudgetSpec
    table = Budget
    restricts = True
    mentions = {"agent_id": "agents", "user_id": "users", "account_id": "users"}

    async def resolve(self, change: Change, spec: BudgetSpec) -> BudgetSpec:
        if not spec.max_cost_usd and not spec.max_tokens:
            raise Invalid("A budget needs `maxCostUsd`, `maxTokens` or both.")
        if sum(map(bool, (spec.agent_id, spec.user_id, spec.each_user))) > 1:
            raise Invalid(
                "Give one of `agentId`, `userId` and `eachUser`, or none for the whole tenant."
            )
        if spec.account_id and not (spec.user_id or spec.each_user):
            raise Invalid("`accountId` needs `userId` or `eachUser`. Add one.", place=["accountId"])
        if spec.agent_id:
            agent = await get_referenced(change, Agent, "agent", spec.agent_id)
            return spec.model_copy(update={"agent_id": agent.id})
        return spec


def payer_of(budget: BudgetSpec, origin: Origin) -> str:
    """Returns the payer that the budget limits. It applies to runs that have this payer."""
    if budget.agent_id:
        return payers.of_agent(budget.agent_id)
    if budget.user_id or budget.each_user:
        return payers.of_user(
            budget.account_id or origin.owner_id, budget.user_id or origin.user_id
        )
    return payers.TENANT


def first_day(budget: BudgetSpec, today: date) -> date:
    return today if budget.period == "day" else today.replace(day=1)


class Prices(Resource[PriceSpec, Price]):
    name = "prices"
    noun = "price"
    spec = PriceSpec
    table = Price

    def key(self, spec: PriceSpec) -> str:
        return price_key(spec.provider, spec.model)

    def suggested_id(self, spec: PriceSpec) -> str:
        model = "other-models" if spec.model == ANY_MODEL else spec.model
        return plain_name(f"{spec.provider or ''}-{model}").strip("-")[:100] or "price"
