"""What can be left out of the story, and the user's say in it."""

from typing import Literal, NamedTuple

Kind = Literal["thinking", "status", "menu", "picture", "code", "reminder", "dropped"]


class LeftOut(NamedTuple):
    kind: Kind
    text: str
    tag: str = ""  # The name by which the user could keep it.


class Tags(NamedTuple):
    """The tags, classes or <details> titles that the user has said are not story, or are. In lower case."""

    drop: frozenset[str] = frozenset()
    keep: frozenset[str] = frozenset()

    @classmethod
    def named(cls, drop: str = "", keep: str = "") -> "Tags":
        """From names as a user types them: "<Plan>, ooc"."""
        return cls(_names(drop), _names(keep))


NO_TAGS = Tags()


def _names(listed: str) -> frozenset[str]:
    names = {name.strip(" </>").lower() for name in listed.replace("，", ",").split(",")}
    return frozenset(names - {""})
