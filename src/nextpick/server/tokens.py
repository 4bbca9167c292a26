"""Tokens, with which a browser acts for one signed-in user. Each is a JWT."""

import time
from functools import lru_cache

import jwt

from nextpick.data.entities import GUEST
from nextpick.lists.option_types import as_id

ALGORITHM = "HS256"
SHORTEST_SECRET = 32  # characters, as RFC 7518 asks of a key for that algorithm
USUAL_HOURS, MOST_HOURS = 24, 24 * 90
REMEMBERED_TOKENS, LONGEST_TOKEN = 10_000, 2000

# A backend's clock may be ahead, and its ids may be numbers. The expiry is checked at each use.
_CHECKS = {"require": ["sub", "exp"], "verify_iat": False, "verify_sub": False, "verify_exp": False}


def token_for(user_id: str, expires: int, secret: str) -> str:
    """Return a token that acts for a user until a time, in seconds since 1970."""
    return jwt.encode({"sub": user_id, "exp": expires}, secret, ALGORITHM)


def user_of(token: bytes, secret: str) -> str | None:
    """Return the id of the user that a token acts for, or None if it is forged or has expired."""
    if len(token) > LONGEST_TOKEN:
        return None
    try:
        user_id, expires = _claims(token, secret)
    except (jwt.InvalidTokenError, ValueError, TypeError):
        return None
    return user_id if time.time() < expires and not user_id.startswith(GUEST) else None


@lru_cache(REMEMBERED_TOKENS)  # checking a signature would add a tenth to the time of a list
def _claims(token: bytes, secret: str) -> tuple[str, float]:
    claims = jwt.decode(token, secret, [ALGORITHM], _CHECKS)  # type: ignore[arg-type]
    if type(claims["sub"]) not in (str, int):
        raise TypeError
    return as_id(claims["sub"]), float(claims["exp"])
