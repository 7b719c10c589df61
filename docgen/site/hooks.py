"""MkDocs hooks that let the same Markdown serve a git host and the site."""

import re
from pathlib import Path
from typing import TypeAlias

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.plugins import get_plugin_logger
from mkdocs.structure.files import Files
from mkdocs.structure.pages import Page

Navigation: TypeAlias = list[dict[str, "str | Navigation"]]

_HOME = "README.md"
_LINK = re.compile(r"\[([^\[\]]+)\]\(([^)#\s]+)(?:#[^)]*)?\)")

logger = get_plugin_logger("site")


def on_config(config: MkDocsConfig) -> None:
    """Takes the navigation from the home page, so that the pages are listed only once."""
    config.nav = [{"Home": _HOME}]
    open_sections: list[Navigation] = [config.nav]
    for line in Path(config.docs_dir, _HOME).read_text().splitlines():
        if heading := re.fullmatch(r"(##+) (.*)", line):
            del open_sections[len(heading[1]) - 1 :]
            section: Navigation = []
            open_sections[-1].append({heading[2]: section})
            open_sections.append(section)
        elif line.startswith("|"):
            open_sections[-1] += [
                {title.replace("`", ""): path} for title, path in _LINK.findall(line)
            ]


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    """Turns a link to a file outside the manual into its path, as the site has no such page."""
    manual = Path(config.docs_dir).resolve()
    folder = (manual / page.file.src_uri).parent

    def rewritten(link: re.Match[str]) -> str:
        target = (folder / link[2]).resolve()
        if not link[2].startswith("../") or target.is_relative_to(manual):
            return link[0]
        if not target.exists():
            logger.warning("%s links to %s, which does not exist.", page.file.src_uri, link[2])
            return link[0]
        path = f"`{target.relative_to(manual.parent)}`"
        return path if link[1] == path else f"{link[1]} ({path} in the repository)"

    return _LINK.sub(rewritten, markdown)
