"""Escapes untrusted text, because A2UI renders a Text component as Markdown."""

import re
import unicodedata

# This escapes as little as it can, so that the text stays readable without a Markdown renderer.
_MARKUP = re.compile(r"[\\`*\[\]<&|~]|(?<![^\W_])_|_(?![^\W_])|^[#>+=:-]|(?<=\s)#+$")
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?=\s|$)")
_LINE_BREAK = re.compile(r"\r\n?|\n")
_UNUSUAL = re.compile(r"[^\n -~]")
_UNSEEN_CATEGORIES = {"Cc", "Cf", "Cn", "Co", "Cs", "Zl", "Zp", "Zs"}
# Unicode classes fillers, selectors and the blank Braille cell as letters or marks, but they are
# invisible.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef]"
)


def visible(text: str) -> str:
    """Replaces each invisible or direction-changing character with its code point."""
    return _UNUSUAL.sub(lambda found: _spelled(found[0]), text)


def one_line(text: str) -> str:
    """Works like `visible`, and spells out line breaks too."""
    return visible(text).replace("\n", "⟨U+000A⟩")


def literal(text: str) -> str:
    """Returns Markdown that renders as exactly this text."""
    return "  \n".join(_literal_line(line) for line in _LINE_BREAK.split(text))


def _spelled(character: str) -> str:
    if unicodedata.category(character) in _UNSEEN_CATEGORIES or _BLANK.match(character):
        return f"⟨U+{ord(character):04X}⟩"
    return character


def _literal_line(line: str) -> str:
    line = _LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", line))
    # Indentation would be dropped, or would open a code block.
    return f"&#{ord(line[0])};{line[1:]}" if line.startswith((" ", "\t")) else line
