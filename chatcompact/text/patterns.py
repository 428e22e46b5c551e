"""Regular expressions that are compiled when they are first used.

Compiling them all takes a fifth of a short run, and a chat in one language needs few of them.
"""

import re
from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter
from typing import Any, cast


class _Uncompiled:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern = pattern
        self._flags = flags

    def __getattr__(self, name: str) -> Any:
        """Called once for each method, which is then found directly."""
        method = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, method)
        return method


def regex(pattern: str, flags: int = 0) -> re.Pattern[str]:
    return cast(re.Pattern[str], _Uncompiled(pattern, flags))


def by_first_letter(words: Iterable[str]) -> str:
    """A pattern for the longest of many words, which the engine need not try one by one.

    "kin king knight" -> k(?:night|ing|in)
    """
    choices = []
    for first, group in groupby(sorted(set(words)), itemgetter(0)):
        endings = sorted((word[1:] for word in group), reverse=True)
        choices.append(f"{first}(?:{'|'.join(endings)})")
    return "|".join(choices)
