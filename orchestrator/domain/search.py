"""Finds words anywhere in a text, with an index that needs no PostgreSQL extension.

A text is stored in one letter case, with a hash of each of its trigrams (three characters in a
row). Only a text that has all of a word's trigrams can contain the word.
"""

import unicodedata
from collections.abc import Iterable, Iterator
from zlib import crc32

from orchestrator.domain.json import Json, as_text, well_formed_text

# These bound the work of indexing one text. A text beyond them is read by every search.
_MAX_CHARACTERS = 32_000
_MAX_TRIGRAMS = 4000


def words_of(text: str) -> list[str]:
    """Returns the distinct words, in the form in which they are compared."""
    storable = well_formed_text(text).replace("\0", " ")
    return list(dict.fromkeys(unicodedata.normalize("NFKC", storable).casefold().split()))


def searchable(tenant_id: str, values: Json) -> tuple[str, list[int]]:
    """Returns the text to store for these values, and the keys to index it by."""
    words = words_of(" ".join(_texts(values)))
    text = " ".join(words)
    if len(text) <= _MAX_CHARACTERS and len(keys := trigrams(tenant_id, words)) <= _MAX_TRIGRAMS:
        return text, keys
    return text, [unindexed_key(tenant_id)]


def trigrams(tenant_id: str, words: Iterable[str]) -> list[int]:
    """Each tenant has its own hashes, so that another's texts do not slow its searches."""
    seed = crc32(tenant_id.encode())
    found = {word[at : at + 3] for word in words for at in range(len(word) - 2)}
    return sorted({crc32(trigram.encode(), seed) >> 1 for trigram in found})


def unindexed_key(tenant_id: str) -> int:
    return -1 - (crc32(tenant_id.encode()) >> 1)


def _texts(value: Json) -> Iterator[str]:
    if isinstance(value, dict):
        for name, member in value.items():
            yield name
            yield from _texts(member)
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif value is not None:
        yield as_text(value)
