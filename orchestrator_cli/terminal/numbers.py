"""Reads a number as a person types it, by the same rules as the Portal."""

import re

_NUMBER = re.compile(r"(?:\+|(-))?(?=[.,]?\d)(\d*)(?:[.,](\d*))?([eE][+-]?\d+)?", re.ASCII)
_THOUSANDS_OR_DECIMALS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}", re.ASCII)


def read_number(typed: str) -> str:
    """Returns JSON text with every digit typed. Raises ValueError, which says what to write."""
    text = typed.strip()
    if _THOUSANDS_OR_DECIMALS.fullmatch(text):
        whole, decimal = text.replace(",", ""), text.replace(",", ".")
        raise ValueError(f"{text} can be read in two ways. Write {whole} or {decimal}.")
    if not (match := _NUMBER.fullmatch(text)):
        raise ValueError("Write it like 1250 or 12.50, with no thousands separators.")
    sign, whole, decimals, exponent = match.groups("")
    return f"{sign}{whole.lstrip('0') or '0'}{decimals and '.'}{decimals}{exponent}"
