"""Refuse input that is far beyond real use, before it takes the machine's memory."""

from roofsight_core.errors import InputError

MB, GB = 10**6, 10**9


def require_within(origin: object, amount: float, limit: int, unit: str, fix: str) -> None:
    if amount > limit:
        raise InputError(f"{origin} has {amount:,.0f} {unit}, and the limit is {limit:,}. {fix}")
