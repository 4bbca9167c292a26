"""From the text of an option to its value."""

import argparse
import re

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


def pair(text: str) -> tuple[str, str]:
    """Parse NAME=VALUE into the name and the value."""
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
    return key.strip(), value.strip()


def number(text: str) -> float:
    """Parse a number whose size is below 1e30, which rules out NaN and infinity."""
    if not abs(value := float(text)) < 1e30:
        raise ValueError(text)
    return value


def whole_number(text: str) -> int:
    """Parse a whole number from 0 to below 2 ** 31."""
    if not 0 <= (value := int(text)) < 2**31:
        raise ValueError(text)
    return value


def name_and_number(text: str) -> tuple[str, int]:
    """Parse NAME=NUMBER into the name and the whole number."""
    key, value = pair(text)
    return key, int(value)


def lengths(text: str) -> list[int]:
    """Parse whole numbers with commas between them, such as 5,10."""
    return [int(each) for each in text.split(",")]


def database(text: str) -> str | bool:
    """Return a store's address as it is, or False for "none"."""
    return text.lower() != "none" and text


def rating_code(text: str) -> float | str:
    """Parse a rating, or one of the words "none" and "auto"."""
    return text.lower() if text.lower() in ("none", "auto") else number(text)


def pin(text: str) -> tuple[str, int]:
    """Parse ITEM=RANK into the item and the rank."""
    item, _, rank = text.rpartition("=")
    if not item.strip() or not rank.strip().isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form ITEM=RANK")
    return item.strip(), int(rank)


def variant(text: str) -> tuple[str, str, float]:
    """Parse NAME=MODEL:SHARE into its three parts. The share may be written as 0.5 or 50%."""
    if (parts := re.fullmatch(r"([^=]+)=(.+):(\d*\.?\d+)(%?)", text)) is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=MODEL:SHARE")
    return parts[1], parts[2], float(parts[3]) / (100 if parts[4] else 1)


def duration(text: str) -> float:
    """Parse a time such as 90m, 24h or 7d into seconds."""
    parts = re.fullmatch(r"(\d*\.?\d+)([smhd])", text)
    if parts is None or not float(parts[1]):
        raise argparse.ArgumentTypeError(f"{text!r} is no time such as 90m, 24h or 7d")
    return float(parts[1]) * _SECONDS[parts[2]]
