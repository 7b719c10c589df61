"""The kinds that a tool's arguments can be given, so that policy sees what they mean."""

from enum import StrEnum


class ArgumentKind(StrEnum):
    PATH = "path"
    URL = "url"
    EMAIL = "email"
    SHELL = "shell"
    SQL = "sql"
    DIRECTORY = "directory"
    SEARCH_PATH = "searchPath"
    GLOB = "glob"
    PATCH = "patch"
    CODE = "code"
