"""A menu's options never happened, until the player picks one: then it is what the player did.

A list is a menu only beside words that ask the player to choose. Any other list is story.
"""

import re
from itertools import groupby

from chatcompact.text.markup.fields import FRAME, GAME_KEY, ROLE_PLAY, ends_in_colon, fields_of
from chatcompact.text.markup.kinds import LeftOut
from chatcompact.text.patterns import regex

MENU_TITLE = regex(
    r"(?:(?:your|possible|suggested|available|next|action|story|plot)[ _-]?)?(?:choices?|options|branches)"
    r"|(?:possible|suggested|available|next)[ _-]?actions|cyoa|(?:行动|剧情|可选|分支)?(?:选项|選項)|可选行动|剧情分支",
    re.IGNORECASE,
)
_LABEL = r"(?:\d|[A-H])"
OPTION = regex(
    rf"[ \t>*]*+(?:(?:- )?(?:(?:Option|选项) ?)?[\[(（【]?(?P<label>{_LABEL})"
    r"(?:[.:](?!\d)|[)\]、．）】：]|\ufe0f?\u20e3)"
    r"|[①-⑨]|[-•+] |(?<=\* ))[* ]*+(?P<text>\S.*)"
)
_PICKED = rf"[#(\[]?{_LABEL}(?![\w'’-]|[.,:]\d)[)\]]?"
CHOICE = regex(
    r"(?:(?:I(?:'ll)? (?:choose|pick|take) )?(?:option |choice |number )?|我?(?:选择|选项|选|選)\s?)"
    rf"(?P<labels>{_PICKED}(?:(?:, ?| and |\s?[+&、]\s?){_PICKED}){{0,7}})(?:$|[.,;:!。，；：！\n]\s*+| - )",
    re.IGNORECASE,
)

_LIST_ITEM = regex(r"\n[ \t>*]*+(?:[-•+②]|(?<=\* )|(?:(?:Option|选项) ?)?[\[(（【]?[2B])")
_ASKS_FOR_ACTION = regex(
    r"(?:\bwhat (?:do|does|will) (?:you|(?-i:[A-Z])\w+) (?:do|say|choose)(?: next| now)?"
    r"|\bhow (?:do|will) you (?:respond|react)|\byour (?:next )?move|\bchoose your (?:next )?(?:action|path)"
    r"|你(?:接下来|现在)?(?:要|会|打算|决定)怎么(?:做|办)|请选择你的行动)\W*$",
    re.IGNORECASE,
)
_ASKS_FOR_CHOICE = regex(
    r"(?:\b(?:choose|pick)(?: one| an option| wisely)?|\byour choice|\bwhat (?:now|next|would you like to do)"
    r"|\bhow (?:do|will) you proceed|请选择|你的选择是?)\W*$",
    re.IGNORECASE,
)
_LONGEST_CUE = 80


def without_menus(text: str, left_out: list[LeftOut]) -> str:
    if "\n" not in text or not _LIST_ITEM.search(text):
        return text
    lines = text.split("\n")
    filled = [number for number, line in enumerate(lines) if line.strip(FRAME)]
    runs = [list(run) for _, run in groupby(filled, lambda number: bool(OPTION.match(lines[number])))]
    is_role_play = bool(ROLE_PLAY.search(text))
    gone: set[int] = set()
    for index, run in enumerate(runs):
        if index == 0 or len(run) < 2 or not OPTION.match(lines[run[0]]):
            continue
        above = runs[index - 1][-1]
        below = lines[runs[index + 1][0]] if index + 1 < len(runs) else ""
        items = [lines[number] for number in run]
        is_status = any(GAME_KEY.search(key) for key, _ in fields_of(items))
        if not is_status and _is_menu(lines[above], below, is_role_play=is_role_play):
            left_out.append(LeftOut("menu", "\n".join(items)))
            gone.update(run)
            if _is_title(lines[above]) or _ASKS_FOR_CHOICE.fullmatch(lines[above][:_LONGEST_CUE].strip(FRAME)):
                gone.add(above)
    return "\n".join(line for number, line in enumerate(lines) if number not in gone)


def spelled_out(reply: str, offered: list[LeftOut]) -> str:
    """Put the option's words in place of the "3" in "3, but slowly", if such an option was offered."""
    choice = CHOICE.match(reply)
    options = _options(offered)
    labels = re.findall(rf"\b{_LABEL}\b", choice["labels"].upper()) if choice else []
    if not choice or not all(label in options for label in labels):
        return reply
    rest = reply[choice.end() :]
    picked = [options[label] for label in labels if options[label] not in rest]
    return "\n".join([*picked, rest]).strip()


def _is_menu(above: str, below: str, *, is_role_play: bool) -> bool:
    """An assistant's options are advice, and worth remembering, so milder words count only in role-play."""
    if _asks(_ASKS_FOR_ACTION, above):
        return True
    if not is_role_play:
        return False
    if _is_title(above) or _asks(_ASKS_FOR_CHOICE, above):
        return True
    return _asks(_ASKS_FOR_CHOICE, below) and not ends_in_colon(above)


def _asks(question: re.Pattern[str], line: str) -> bool:
    """Whether the narrator asks. What a character offers aloud is story."""
    return not line.rstrip("* ").endswith(tuple('"”」')) and bool(question.search(line[-_LONGEST_CUE:]))


def _is_title(line: str) -> bool:
    return bool(MENU_TITLE.fullmatch(line.strip(FRAME + ":：")))


def _options(offered: list[LeftOut]) -> dict[str, str]:
    """By label. Options that have none are numbered."""
    lines = "\n".join(piece.text for piece in offered if piece.kind == "menu").split("\n")
    items = [item for item in map(OPTION.match, lines) if item]
    texts = [item["text"] for item in items] or [line for line in lines if line.strip(FRAME)]
    labels = [item["label"] for item in items if item["label"]]
    if len(labels) < len(texts):
        labels = [str(number + 1) for number in range(len(texts))]
    return {label: text.replace("**", "").strip() for label, text in zip(labels, texts, strict=True)}
