"""What a server offers besides tools."""

from enum import Enum


class Feature(Enum):
    RESOURCES = "resources"
    PROMPTS = "prompts"


class Catalog(Enum):
    """One of a server's lists: its method, its field, and the field that identifies an entry."""

    RESOURCES = "resources/list", "resources", "uri"
    TEMPLATES = "resources/templates/list", "resourceTemplates", "uriTemplate"
    PROMPTS = "prompts/list", "prompts", "name"

    def __init__(self, method: str, field: str, key: str):
        self.method, self.field, self.key = method, field, key
