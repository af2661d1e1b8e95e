"""Option values that are written as text, on the command line or in a suite's file."""

import ast
import re
from typing import Any

from acclimate.errors import InputError

_WORDS = {"none": None, "true": True, "false": False, "inf": float("inf"), "infinity": float("inf")}


def parse_params(pairs: list[str]) -> dict[str, Any]:
    return {key: parse_value(value) for key, value in map(split_pair, pairs)}


def parse_sweep(text: str) -> tuple[str, dict[str, Any]]:
    key, values = split_pair(text)
    return key, {value: parse_value(value) for value in split_list(values)}


def split_list(text: str) -> list[str]:
    """At commas, except those inside brackets."""
    return [item.strip() for item in re.split(r",(?![^(\[]*[)\]])", text) if item.strip()]


def listed(given: Any) -> Any:
    """Text with commas as a list, and anything else as it is."""
    return split_list(given) if isinstance(given, str) else given


def split_pair(pair: str) -> tuple[str, str]:
    key, equals, value = pair.partition("=")
    if not (key and equals):
        raise InputError(f"{pair!r} is not of the form KEY=VALUE. Write it like n_neighbors=5.")
    return key.strip().replace("-", "_"), value


def parse_value(text: str) -> Any:
    """A number, a list of numbers, none, true, false or inf; anything else stays text."""
    text = text.strip()
    try:
        return _WORDS[text.lower()] if text.lower() in _WORDS else ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text
