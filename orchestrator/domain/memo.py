"""Remembers what was worked out from an object, for as long as that object lives."""

import weakref
from collections.abc import Callable
from functools import wraps
from typing import TypeVar

A = TypeVar("A")
T = TypeVar("T")


def once_per_object(derive: Callable[[A], T]) -> Callable[[A], T]:
    """The object must never change, and the result must not refer to it.

    Unlike `lru_cache`, this needs no hash and no size, and keeps nothing of erased content.
    """
    results: dict[int, T] = {}

    @wraps(derive)
    def remembered(source: A) -> T:
        key = id(source)
        if key not in results:
            result = derive(source)
            weakref.finalize(source, results.pop, key, None).atexit = False
            results[key] = result
        return results[key]

    return remembered
