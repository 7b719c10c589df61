from datetime import date
from typing import Annotated, Literal

from pydantic import Field
from sqlalchemy import Index, Numeric
from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.domain.model import Id, Name
from orchestrator.domain.runs import CostLimit, TokenLimit
from orchestrator.infra.db.tables import Table, Typed
from orchestrator.infra.resources.resource import Spec
from orchestrator.infra.resources.tables import ResourceRow

ANY_MODEL = "*"

PerMillionTokens = Annotated[float, Field(ge=0, le=10**6)]
# Wider than a bigint, so that one agent's absurd counts cannot overflow everyone's totals.
_COUNT = Numeric(38, 0)


def price_key(provider: str | None, model: str) -> str:
    return (f"{model} from {provider}" if provider else model).lower()


class PriceSpec(Spec):
    """A price says what a model costs, in place of the built-in price list."""

    model: Name = Field(description="The model's name, in any letter case.")
    provider: Name | None = Field(None, description="Limits the price to one provider.")
    input_usd: PerMillionTokens = Field(description="Dollars for a million input tokens.")
    output_usd: PerMillionTokens = Field(description="Dollars for a million output tokens.")
    cached_input_usd: PerMillionTokens | None = Field(
        None,
        description="Dollars for a million input tokens read from a cache. By default, the input "
        "price.",
    )
    cache_write_input_usd: PerMillionTokens | None = Field(
        None,
        description="Dollars for a million input tokens written to a cache. By default, the input "
        "price.",
    )
    image_usd: float | None = Field(
        None, ge=0, le=10**6, description="Dollars for each image made."
    )
    minute_usd: float | None = Field(
        None, ge=0, le=10**6, description="Dollars for each minute of audio transcribed."
    )


class Price(ResourceRow):
    __tablename__ = "prices"

    spec: Mapped[PriceSpec] = mapped_column(Typed(PriceSpec))


class BudgetSpec(Spec):
    """A budget limits the tokens or dollars that runs may spend in a day or a month."""

    name: Name = Field(description="A name for the budget.")
    period: Literal["day", "month"] = Field(description="When it starts again, in UTC.")
    max_cost_usd: CostLimit | None = Field(None, description="The most dollars in a period.")
    max_tokens: TokenLimit | None = Field(None, description="The most tokens in a period.")
    agent_id: Name | None = Field(
        None,
        description="Covers only this agent and its sub-agents. By default, the whole tenant is "
        "covered.",
    )
    user_id: Name | None = Field(None, description="Covers only this user.")
    account_id: Id | None = Field(
        None,
        description="The service whose user is meant, or the user's own account. Without it, each "
        "user of that name has the whole budget.",
    )
    each_user: bool = Field(False, description="Gives every user a budget of this size.")


class Budget(ResourceRow):
    __tablename__ = "budgets"

    spec: Mapped[BudgetSpec] = mapped_column(Typed(BudgetSpec))


class Amounts(Table):
    __abstract__ = True

    input_tokens: Mapped[int] = mapped_column(_COUNT)
    output_tokens: Mapped[int] = mapped_column(_COUNT)
    total_tokens: Mapped[int] = mapped_column(_COUNT)
    unpriced_tokens: Mapped[int] = mapped_column(_COUNT)
    known_cost_usd: Mapped[float] = mapped_column(Numeric(38, 10, asdecimal=False))


class Charge(Amounts):
    """Usage that is not yet in the daily totals.

    Turns only append these rows, so they never wait for each other's locks.
    """

    __tablename__ = "charges"

    id: Mapped[str] = mapped_column(primary_key=True)
    tenant_id: Mapped[str] = mapped_column(index=True)
    payers: Mapped[list[str]]
    day: Mapped[date]
    provider: Mapped[str]
    model: Mapped[str]


class DailyTotal(Amounts):
    __tablename__ = "daily_totals"
    __table_args__ = (Index(None, "tenant_id", "day"),)

    tenant_id: Mapped[str] = mapped_column(primary_key=True)
    payer: Mapped[str] = mapped_column(primary_key=True)
    day: Mapped[date] = mapped_column(primary_key=True)
    provider: Mapped[str] = mapped_column(primary_key=True)
    model: Mapped[str] = mapped_column(primary_key=True)
    """`provider` and `model` are empty if the agent did not report them."""
