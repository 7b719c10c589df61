"""The Pydantic base class for values that are stored as JSON or cross the API."""

import re
from typing import Annotated, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints, ValidationError
from pydantic.alias_generators import to_camel

from orchestrator.domain.errors import invalid_fields
from orchestrator.domain.input_limits import check_if_large
from orchestrator.domain.json import Json, JsonObject

ID_PATTERN = r"^[A-Za-z0-9_][A-Za-z0-9_.:@+-]*$"

Id = Annotated[str, StringConstraints(pattern=ID_PATTERN, max_length=128)]
Name = Annotated[
    str, StringConstraints(strip_whitespace=True, pattern=r"^[^\x00-\x1f\x7f]+$", max_length=128)
]
Prose = Annotated[str, StringConstraints(max_length=20_000)]

_ATOM = r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+"
_EMAIL_ADDRESS = re.compile(rf"{_ATOM}(\.{_ATOM})*@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*")


def is_email_address(text: str) -> bool:
    """Whether it is one plain ASCII address. Mail programs would decode what follows `=?`."""
    return len(text) <= 254 and "=?" not in text and bool(_EMAIL_ADDRESS.fullmatch(text))


def _require_email_address(text: str) -> str:
    if not is_email_address(text):
        raise ValueError("give one address in ASCII, without a name, such as ada@example.com")
    return text


EmailAddress = Annotated[str, AfterValidator(_require_email_address)]


class Model(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        populate_by_name=True,
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
    )

    def dump(self) -> JsonObject:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


M = TypeVar("M", bound=Model)


def parse_model(model: type[M], body: Json) -> M:
    check_if_large(model, body)
    try:
        return model.model_validate(body)
    except ValidationError as error:
        raise invalid_fields(error.errors()) from None
