"""Take out status blocks that no tag marks. Only the newest is remembered, so a mistake here loses a fact.

Bookings, itineraries, posters and text messages are "key: value" lines too, and are story.
"""

import re
from itertools import groupby

from chatcompact.text.markup.fields import (
    FRAME,
    GAME_KEY,
    ROLE_PLAY,
    SEPARATOR,
    ends_in_colon,
    fields_in,
    fields_of,
    is_status_title,
    one_line,
)
from chatcompact.text.markup.kinds import LeftOut
from chatcompact.text.patterns import regex

# A status bar has these, but so has an appointment.
_SCENE_KEY = regex(
    r"\b(?:time|date|day|location|place|weather|level)\b|时间|時間|日期|地点|地點|位置|天气|等级", re.IGNORECASE
)
_RECORD_KEY = regex(
    r"\b(?:ref|reference|booking|confirmation|order|ticket|flight|seat|gate|address|phone|from|to|subject)\b"
    r"|订单|单号|编号|预约|航班|车次|座位|地址|电话|[收发]件人|主题",
    re.IGNORECASE,
)
_PLAIN_TITLE = regex(r"\W*(?:(?:your |current )*(?:status|stats)|(?:当前|角色)?(?:状态|狀態|属性)栏?)\W*", re.I)
_SET_APART = regex(r"\s*+(?:```|[-=─━—*_]{3}|[>`\[【]|\**[\u2300-\u27bf\U0001f300-\U0001faff])")
_LONGEST_LINE = 400
_MOST_FIELDS = 40


def without_status(text: str, left_out: list[LeftOut], *, previous: str) -> str:
    if ":" not in text and "：" not in text:
        return text
    all_lines = text.split("\n")
    field_count = sum(len(fields_in(line)) for line in all_lines if len(line) <= _LONGEST_LINE)
    if field_count == 0 or (field_count == 1 and not any(map(is_status_title, all_lines))):
        return text
    runs = _runs(all_lines)
    is_role_play = bool(ROLE_PLAY.search(text))
    kept: list[str] = []
    for number, (has_fields, lines) in enumerate(runs):
        before = runs[number - 1][1][-1] if number else ""
        is_last = number == len(runs) - 1
        if has_fields and _is_status(lines, before, previous, is_last=is_last, is_role_play=is_role_play):
            left_out.append(LeftOut("status", one_line(lines)))
        else:
            kept += lines
    return "\n".join(kept)


def _runs(lines: list[str]) -> list[tuple[bool, list[str]]]:
    """Cut a message into prose and runs of fields. An untitled paragraph of text messages is prose."""
    marks: list[bool] = []
    for could_be_status, group in groupby(lines, _could_be_status):
        titled = False
        for _, each in groupby(group, _has_text):
            paragraph = list(each)
            titled = could_be_status and (titled or any(map(is_status_title, paragraph)))
            marks += [could_be_status and (titled or not _is_talk(paragraph))] * len(paragraph)
    groups = groupby(zip(marks, lines, strict=True), lambda pair: pair[0])
    return [(mark, [line for _, line in pairs]) for mark, pairs in groups]


def _has_text(line: str) -> bool:
    return bool(line.strip(FRAME))


def _could_be_status(line: str) -> bool:
    if line.endswith(('"', "”")) or len(line) > _LONGEST_LINE:
        return False
    return not _has_text(line) or line.startswith("```") or bool(fields_in(line)) or is_status_title(line)


def _is_talk(paragraph: list[str]) -> bool:
    fields = fields_of(paragraph)
    if len(fields) < 2 or any(GAME_KEY.search(key) or _SCENE_KEY.search(key) for key, _ in fields):
        return False
    return not any(_is_figure(value) for _, value in fields)


def _is_status(lines: list[str], before: str, previous: str, *, is_last: bool, is_role_play: bool) -> bool:
    """`before` is the line of prose above the run, if there is one, and `previous` the reply before."""
    fields = fields_of(lines)
    keys = [key for key, value in fields if value]
    game_keys = sum(bool(GAME_KEY.search(key)) for key in keys)
    scene_keys = sum(bool(_SCENE_KEY.search(key)) for key in keys)
    for title in filter(is_status_title, lines if fields else ()):
        # "Project status" and "Flight status:" head facts.
        if game_keys or _PLAIN_TITLE.fullmatch(title) or (is_role_play and not ends_in_colon(title)):
            return True
    if len(keys) < 2 or _is_record(keys, game_keys):
        return False
    if _is_introduced(lines, before):
        return game_keys > 0 and _repeats(fields, previous, is_role_play=False)
    if game_keys > 1 or (game_keys and (is_last or not before)):
        return True
    is_mostly_scene = 2 * (game_keys + scene_keys) >= len(keys)
    if is_mostly_scene and _is_set_apart(lines, is_first=not before, is_last=is_last, is_role_play=is_role_play):
        return True
    is_tally = game_keys or scene_keys or any(_is_figure(value) for _, value in fields)
    return bool(is_tally) and _repeats(fields, previous, is_role_play=is_role_play)


def _is_set_apart(lines: list[str], *, is_first: bool, is_last: bool, is_role_play: bool) -> bool:
    """Whether the run stands outside the prose, as a scene's header or footer does."""
    is_bar = any(map(SEPARATOR.search, lines))
    if not is_role_play:
        return is_bar and is_first
    return is_bar or is_first or (is_last and any(map(_SET_APART.match, lines)))


def _is_introduced(lines: list[str], before: str) -> bool:
    """Whether the prose hands over to the run, as "The poster reads:" does, and a label such as "Mira:" does not."""
    first = next(filter(_has_text, lines))
    is_sentence = first.count(" ") > 0 or len(first.strip(FRAME)) > 5
    return ends_in_colon(before) or (ends_in_colon(first) and is_sentence)


def _is_record(keys: list[str], game_keys: int) -> bool:
    """Whether the keys are those of a booking or a letter, or count off the days of a plan."""
    numbered = sum(bool(re.search(r"\d|第.[天日]", key)) for key in keys)
    has_record_key = any(map(_RECORD_KEY.search, keys))
    return (numbered > 1 or has_record_key) and game_keys < 2


def _is_figure(value: str) -> bool:
    return bool(re.match(r"[-+$¥]?\d|[零一二两三四五六七八九十百千]+[^\W\d]?$", value))


def _repeats(fields: list[tuple[str, str]], previous: str, *, is_role_play: bool) -> bool:
    """Whether the last reply had the same fields. A second booking has too, but with all new values."""
    keys = {key for key, _ in fields}
    if len(keys) < len(fields) or len(keys) > _MOST_FIELDS:
        return False
    if any(value.endswith(tuple(".!?…。！？")) for _, value in fields):
        return False  # Speakers in a script repeat too, but they speak in sentences.
    ending = previous[-4000:]
    unchanged = any(value in ending for _, value in fields if value)
    return all(key in ending for key in keys) and (is_role_play or unchanged)
