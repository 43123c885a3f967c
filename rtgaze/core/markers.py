"""The text of a marker: some words, then any `key=value` pairs. A value with spaces is in double quotes."""

import re

PAIR = re.compile(r'(?<!\S)([^\s=]+)\s*=("[^"]*"|\S*)')


def parse_marker(text: str) -> tuple[list[str], dict[str, str]]:
    """The words, and the values by lower-case key."""
    return PAIR.sub(" ", text).split(), {key.casefold(): value.strip('"') for key, value in PAIR.findall(text)}


def format_marker(words: str, **values: object) -> str:
    pairs = (f'{key}="{value}"' if re.search(r"\s", str(value)) else f"{key}={value}" for key, value in values.items())
    return " ".join([words, *pairs])
