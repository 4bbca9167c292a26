"""From the text of an option to its value."""

import argparse
import re
from typing import Any

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


def pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
    return key.strip(), value.strip()


def number(text: str) -> float:
    if not abs(value := float(text)) < 1e30:
        raise ValueError(text)
    return value


def whole_number(text: str) -> int:
    if not 0 <= (value := int(text)) < 2**31:
        raise ValueError(text)
    return value


def numbered(convert: Any) -> Any:
    def name_and_number(text: str) -> tuple[str, Any]:
        key, value = pair(text)
        return key, convert(value)

    return name_and_number


def lengths(text: str) -> list[int]:
    return [int(each) for each in text.split(",")]


def database(text: str) -> str | bool:
    return text.lower() != "none" and text


def rating_code(text: str) -> float | str:
    return text.lower() if text.lower() in ("none", "auto") else number(text)


def pin(text: str) -> tuple[str, int]:
    item, _, rank = text.rpartition("=")
    if not item.strip() or not rank.strip().isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form ITEM=RANK")
    return item.strip(), int(rank)


def variant(text: str) -> tuple[str, str, float]:
    if (parts := re.fullmatch(r"([^=]+)=(.+):(\d*\.?\d+)(%?)", text)) is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=MODEL:SHARE")
    return parts[1], parts[2], float(parts[3]) / (100 if parts[4] else 1)


def duration(text: str) -> float:
    """In seconds."""
    parts = re.fullmatch(r"(\d*\.?\d+)([smhd])", text)
    if parts is None or not float(parts[1]):
        raise argparse.ArgumentTypeError(f"{text!r} is no time such as 90m, 24h or 7d")
    return float(parts[1]) * _SECONDS[parts[2]]
