"""The generated pages, by file name."""

from docgen import commands, configuration, error_codes, settings
from docgen.source import ROOT

REFERENCE = ROOT / "docs/reference"
_NOTICE = "<!-- Generated from the code by `make reference`. Do not edit. -->"


def generated_pages() -> dict[str, str]:
    blocks = {
        "settings.md": settings.page(),
        "commands.md": commands.page(),
        "error-codes.md": error_codes.page(),
        "configuration.md": configuration.page(),
    }
    return {name: "\n\n".join([*page, _NOTICE]) + "\n" for name, page in blocks.items()}
