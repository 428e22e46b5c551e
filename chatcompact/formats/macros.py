"""Keep SillyTavern from running text of ours as a macro."""

import re

_ESCAPE = re.compile(r"(?<!\\)\\++(?=[{}])")
_BRACE = re.compile(r"\{(?=\{)")
_OLD_MACRO = re.compile(r"<(user|bot|char|group|charifnotgroup)>", re.IGNORECASE)


def inert(text: str) -> str:
    r"""{{roll:d6}} -> { {roll:d6}}, and <USER> -> ‹USER›.

    SillyTavern's own escape, \{\{, will not do: one pass removes it, and some text goes through several.
    """
    return _OLD_MACRO.sub(r"‹\1›", _BRACE.sub("{ ", _ESCAPE.sub("", text)))
