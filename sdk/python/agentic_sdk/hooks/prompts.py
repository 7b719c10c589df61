"""Tells the user's own words from the rest of what an assistant submits as a prompt.

Rules trust a value that the user wrote, so text from a model or a file must not pass for it.
"""

import re

# Claude Code submits the report of a background task as a prompt, inside a tag of this form.
_REPORT = r"<task-notification|\A\s*<[a-z]+(-[a-z]+)+[ >]"
# Gemini CLI appends the files that the user named with `@`.
_ATTACHMENTS = "--- Content from referenced files ---"


def users_words(prompt: str) -> str:
    return "" if re.search(_REPORT, prompt) else prompt.partition(_ATTACHMENTS)[0].strip()
