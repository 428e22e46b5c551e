"""Money, shares and counts, for people and for JSON. Unknown is never shown as zero."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from decimal import Decimal

UNKNOWN = "unknown"


def usd(amount: "Decimal | None") -> str:
    if amount is None:
        return UNKNOWN
    if not amount:
        return "$0"
    if amount >= 1:
        return f"${amount:,.2f}"
    return f"${amount:.4f}" if round(amount, 4) else "<$0.0001"


def rough_usd(amount: "Decimal | None") -> str:
    """For a sentence: $0.24 or $0.062."""
    if amount is None or not 0.01 <= amount < 1:
        return usd(amount)
    return f"${amount:.2f}" if amount >= 0.1 else f"${amount:.3f}"


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def percent(part: float, whole: float) -> str:
    return f"{part / whole:.1%}" if whole else "-"


def short(number: float) -> str:
    """Such as 8,192 or 81.9M: nine characters at most."""
    if abs(number) < 10**6:
        return f"{number:,.0f}"
    return f"{number / 10**6:.2f}M" if abs(number) < 10**9 else f"{number / 10**9:.2f}G"


def as_float(amount: "Decimal | None") -> float | None:
    return None if amount is None else round(float(amount), 12)
