"""The spellings of `send_date` that SillyTavern has used. A date with no zone is taken as UTC."""

import re
from datetime import UTC, datetime

from chatcompact.text.patterns import regex

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_STAMP = regex(r"(\d{4})-(\d\d?)-(\d\d?) ?@(\d\d?)h ?(\d\d?)m ?(\d\d?)s ?(?:(\d{1,3})ms)?")
_SPOKEN = regex(r"([a-z]{3})[a-z]* (\d\d?), (\d{4}) (\d\d?):(\d\d)\s?([ap])m", re.IGNORECASE)


def parse_date(sent: str | float | None) -> datetime | None:
    """Return None for a missing or unreadable date: nothing in a chat depends on having one."""
    if not sent:
        return None
    try:
        return _parse(sent)
    except (ValueError, OverflowError, OSError):
        return None


def date_range(first: datetime | None, last: datetime | None) -> str:
    """Such as "2026-10-01 to 2026-10-02", or one day, or "undated"."""
    days = dict.fromkeys(f"{date:%Y-%m-%d}" for date in (first, last) if date)
    return " to ".join(days) or "undated"


def _parse(sent: str | float) -> datetime:
    if not isinstance(sent, str) or sent.isdecimal():
        return datetime.fromtimestamp(float(sent) / 1000, UTC)
    if found := _STAMP.fullmatch(sent):
        year, month, day, hour, minute, second, milliseconds = map(int, found.groups("0"))
        return datetime(year, month, day, hour, minute, second, milliseconds * 1000, UTC)
    if found := _SPOKEN.fullmatch(sent):  # Not strptime, whose month names follow the locale.
        day, year, hour, minute = map(int, found.group(2, 3, 4, 5))
        hour = hour % 12 + (12 if found[6] in "pP" else 0)
        return datetime(year, _MONTHS.index(found[1].lower()) + 1, day, hour, minute, tzinfo=UTC)
    date = datetime.fromisoformat(sent)
    return date if date.tzinfo else date.replace(tzinfo=UTC)
