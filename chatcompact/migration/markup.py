"""A message's story as 0.1.0 read it, faults and all. Frozen."""

import html
import re
from collections import Counter
from itertools import groupby

_THINKING_NAMES = "think|thinking|thought|thoughts|reasoning|analysis|scratchpad|cot|思考|思维链"
_THINKING = re.compile(_THINKING_NAMES)
_THINKING_TAG = re.compile(rf"<(/?)(?:{_THINKING_NAMES})(?:\s[^<>]*+)?>", re.IGNORECASE)
_TAG = re.compile(r"<(/?)([^\W\d][\w:-]{0,40}+)(\s[^<>]*+|/)?>")
_CODE = re.compile(r"style|script|head|svg|.*variable.*|json_?patch|table_?edit|.*变量.*")
_STATUS = re.compile(r"status|\bstats?\b|\bstate\b|tracker|info.?(?:board|block|box|panel)|状态|狀態|面板|属性", re.I)
_HTML_BLOCKS = frozenset(
    "article aside blockquote body br center dd details div dl dt figure footer h1 h2 h3 h4 h5 h6 header hr html li "
    "ol p pre section summary table tbody thead tr ul".split()
)
_HTML_INLINE = frozenset(
    "a audio b big button code del em font i img input mark progress q s small source span strong sub sup td th u "
    "video".split()
)
_MAX_DEPTH = 32  # Deeper tags are dropped without looking at what they wrap, which keeps nesting linear.

_FRAME = " \t>*_`#|-=─━—[]【】「」『』<()（）"
_FIELD = re.compile(r"([^:：\"“.。!！?？]{1,30})[:：][*_\]】\s]*+([^\"“「].{0,160})?")
_FIELD_SEPARATOR = re.compile(r"[|｜]|[\]】] ?[\[【]")
_STATUS_KEY = re.compile(
    r"\b(?:time|date|day|location|place|weather|mood|outfit|clothing|hp|mp|health|inventory|affection|level)\b"
    r"|时间|時間|日期|地点|地點|位置|天气|心情|情绪|好感|服装|衣着|生命|体力|背包|等级"
)


def story_of(text: str, *, generated: bool, previous: str) -> str:
    text = "\n".join(text.splitlines())
    if "<" in text:
        text = _without_tags(_without_comments(_without_thinking(text) if generated else text), generated)
    if "&" in text:
        text = re.sub(r"&#?\w{2,8};", lambda found: html.unescape(found[0]), text)
    if "![" in text:
        text = re.sub(r"!\[[^\[\]]*+\]\([^()]*+\)", "", text)
    if generated:
        text = _without_status(text.strip(), previous)
    return text.strip()


def _without_thinking(text: str) -> str:
    kept: list[str] = []
    start: int | None = 0
    for tag in _THINKING_TAG.finditer(text):
        if tag[1]:
            start = tag.end()
        elif start is not None:
            kept.append(text[start : tag.start()])
            start = None
    return "".join(kept) + (text[start:] if start is not None else "")


def _without_comments(text: str) -> str:
    first, *rest = text.split("<!--")
    return first + "".join(piece.split("-->", 1)[-1] for piece in rest)


def _without_tags(text: str, generated: bool) -> str:
    tags = list(_TAG.finditer(text))
    closable = {tag[2].lower() for tag in tags if tag[1]}
    pieces: list[str] = []
    opened: list[tuple[str, str, int]] = []  # name, attributes, first piece
    depths: Counter[str] = Counter()

    def close() -> str:
        name, attributes, first = opened.pop()
        depths[name] -= 1
        pieces[first:] = [_unwrapped(name, attributes, "".join(pieces[first:]))]
        return name

    end = 0
    for tag in tags:
        name = tag[2].lower()
        pieces.append(text[end : tag.start()])
        end = tag.end()
        # A reply can be cut off inside such a block. In the middle of a line, the tag is only being talked about.
        opens_line = generated and text[max(0, tag.start() - 1) : tag.start()] in ("", "\n", ">")
        machinery = opens_line and (_CODE.fullmatch(name) or (_STATUS.search(name) and not tag[3]))
        if tag[1]:
            while depths[name] and close() != name:
                pass
        elif (name in closable or machinery) and not tag[0].endswith("/>"):
            if len(opened) < _MAX_DEPTH:
                opened.append((name, tag[3] or "", len(pieces)))
                depths[name] += 1
        elif name in _HTML_BLOCKS and not _is_prose(tag[3]):
            pieces.append("\n")
        elif not (machinery or tag[0].endswith("/>")) and (name not in _HTML_INLINE or _is_prose(tag[3])):
            pieces.append(tag[0])
    pieces.append(text[end:])
    while opened:
        close()
    return "".join(pieces)


def _is_prose(attributes: str | None) -> bool:
    return bool(attributes and attributes.strip(" /") and "=" not in attributes)


def _unwrapped(name: str, attributes: str, inner: str) -> str:
    if _CODE.fullmatch(name):
        return ""
    if name in _HTML_INLINE:
        return f"{inner} " if name in ("td", "th") else inner
    title = inner.strip().partition("\n")[0][:60].lower() if name == "details" else ""
    if _THINKING.search(title):
        return ""
    lines = [line for line in inner.split("\n") if line.strip(_FRAME)]
    if name != "summary" and (_STATUS.search(f"{name} {attributes} {title}") or (title and _keys(lines[1:]))):
        return "\n"
    return f"\n{inner}\n"


def _without_status(text: str, previous: str) -> str:
    if ":" not in text and "：" not in text:
        return text
    kept: list[str] = []
    for could_be_status, group in groupby(text.split("\n"), _could_be_status):
        lines = list(group)
        keys = _keys(lines) if could_be_status else []
        titled = keys and any(map(_is_title, lines))
        if titled or (len(keys) > 1 and (_STATUS_KEY.search(" ".join(keys).lower()) or _repeats(lines, previous))):
            continue
        kept += lines
    return "\n".join(kept)


def _could_be_status(line: str) -> bool:
    if line.endswith(('"', "”")) or len(line) > 400:
        return False
    bare = line.strip(_FRAME)
    return not bare or line.startswith("```") or bool(_fields(line)) or _is_title(line)


def _is_title(line: str) -> bool:
    bare = line.strip(_FRAME + ":：")
    return (
        len(bare) < 20
        and bare.count(" ") < 3
        and not re.search("[.!?:。！？，：]", bare)
        and bool(_STATUS.search(bare))
    )


def _fields(line: str) -> list[str]:
    cells = [cell for raw in _FIELD_SEPARATOR.split(line) if (cell := raw.strip(_FRAME))]
    found = [field for cell in cells if (field := _FIELD.fullmatch(cell))]
    keys = [field[1].strip(_FRAME) for field in found if field[1].count(" ") < 4]
    return keys if 2 * len(keys) >= len(cells) else []


def _keys(lines: list[str]) -> list[str]:
    fields = [_fields(line) for line in lines if line.strip(_FRAME)]
    return [key for keys in fields for key in keys] if 2 * sum(map(bool, fields)) >= len(fields) else []


def _repeats(lines: list[str], previous: str) -> bool:
    if any(line.rstrip(_FRAME).endswith(tuple(".!?…。！？」")) for line in lines):
        return False
    keys = _keys(lines)
    return len(keys) <= 40 and len(set(keys)) == len(keys) and all(key in previous[-4000:] for key in keys)
