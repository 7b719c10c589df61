"""Files for a user's message, as AG-UI content parts."""

from agentic_sdk.wire import file_part
from tests.support.tool_server import PNG

PDF = "JVBERi0xLjQK"
QUESTION = {"type": "text", "text": "What is this?"}
IMAGE = file_part("data", PNG, "image/png")
DOCUMENT = file_part("data", PDF, "application/pdf")
TABLE = file_part("data", "YSxiCjEsMg==", "text/csv")
PHOTO = file_part("data", "AAAA", "image/heic")
TOOL_NOTE = "a dot\n[The tool also returned the image (image/png), which cannot be shown to you.]"
