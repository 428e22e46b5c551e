"""Lines of "key: value", and the words that mark them as a status block."""

import re

from chatcompact.text.patterns import regex

FRAME = " \t>*_`#|-=─━—[]【】「」『』<()（）"
STATUS_WORD = regex(
    r"status|\bstats?\b|\bstate\b|tracker|info.?(?:board|block|box|panel)|状态|狀態|面板|属性", re.IGNORECASE
)
# Only a game keeps track of these.
GAME_KEY = regex(
    r"\b(?:mood|outfit|clothing|attire|hp|mp|mana|stamina|health|inventory|affection)\b"
    r"|心情|情绪|好感|服装|衣着|生命|体力|背包",
    re.IGNORECASE,
)
# Speech, or an action between stars. Without either, a reply may be an assistant's.
ROLE_PLAY = regex(r'[,.!?…]["”](?:\s|$)|[。！？…][”」]|^\*[^*\s][^*\n]*+\*', re.MULTILINE)
SEPARATOR = regex(r"[|｜]|[\]】] ?[\[【]")

_FIELD = regex(r"([^:：\"“.。!！?？]{1,30})[:：][*_\]】\s]*+([^\"“「].{0,160})?")


def fields_in(line: str) -> list[tuple[str, str]]:
    """The keys and values of a line such as "[Time: dusk | Place: the mill]", or none if it is anything else."""
    if ":" not in line and "：" not in line:
        return []
    fields = []
    cells = _cells(line)
    for cell in cells:
        found = _FIELD.fullmatch(cell)
        if found and found[1].count(" ") < 4:
            fields.append((found[1].strip(FRAME), found[2] or ""))
    return fields if 2 * len(fields) >= len(cells) else []


def fields_of(lines: list[str]) -> list[tuple[str, str]]:
    """The fields of a block, or none unless most of its lines have some."""
    by_line = [fields_in(line) for line in lines if line.strip(FRAME)]
    if 2 * sum(map(bool, by_line)) < len(by_line):
        return []
    return [field for fields in by_line for field in fields]


def is_status_title(line: str) -> bool:
    """Whether a line is a heading such as "【当前状态】" or "**Status:**", rather than a sentence."""
    bare = line.strip(FRAME + ":：")
    is_short = len(bare) < 20 and bare.count(" ") < 3
    return is_short and not re.search("[.!?:。！？，：]", bare) and bool(STATUS_WORD.search(bare))


def ends_in_colon(line: str) -> bool:
    return line.rstrip(FRAME).endswith((":", "："))


def one_line(lines: list[str]) -> str:
    cells = _cells("|".join(lines).replace("**", ""))
    return "; ".join(cell for cell in cells if not is_status_title(cell))


def _cells(line: str) -> list[str]:
    cells = SEPARATOR.split(line) if "|" in line or "｜" in line or "]" in line or "】" in line else [line]
    return list(filter(None, [cell.strip(FRAME) for cell in cells]))
