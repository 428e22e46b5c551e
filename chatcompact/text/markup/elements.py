"""Unwrap HTML and a preset's own tags. A lone tag that is not HTML, such as <sigh>, is something that was written."""

import re
from collections import Counter
from typing import NamedTuple

from chatcompact.text.markup.code import is_quoted, shielded
from chatcompact.text.markup.fields import FRAME, GAME_KEY, STATUS_WORD, fields_of, is_status_title, one_line
from chatcompact.text.markup.kinds import Kind, LeftOut, Tags
from chatcompact.text.markup.menus import MENU_TITLE, OPTION
from chatcompact.text.patterns import regex

_TAG = regex(r"<(/?)([^\W\d][\w:-]{0,40}+)([\s=][^<>]*+|/)?>")
_HTML_BLOCKS = frozenset(
    "article aside blockquote body br center dd details div dl dt figure footer h1 h2 h3 h4 h5 h6 header hr html li "
    "ol p pre section summary table tbody thead tr ul".split()
)
_HTML_INLINE = frozenset(
    "a audio b big button code color del em font i img input mark progress q s small source span strong sub sup td th "
    "u video".split()
)
_KINDS_BY_NAME: dict[Kind, re.Pattern[str]] = {
    "code": regex(r"style|script|head|svg|.*variable.*|json_?patch|table_?edit|.*变量.*"),
    "picture": regex(r"(?:image|img|pic|sd|nai)[_-]?(?:prompt|gen|think|tags)"),
    "reminder": regex(r"system[_-]reminder|environment_(?:details|context)|ide_opened_file"),
}
_THINKING_TITLE = regex(
    r"\W*(?:(?:show |my |model )?(?:think(?:ing)?|thoughts?|reasoning|analysis|scratchpad|cot|chain.of.thought)"
    r"(?: process| for [\w. ]+)?|(?:已?深度)?思考(?:过程|過程|中)?|.{0,6}(?:思维链|思維鏈).{0,6})\W*"
)
_CLASSES = regex(r"""\b(?:class|id|type)\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S++))""")
_SPEECH_TAGS = frozenset("speaker say speech speak dialogue dialog line voice char character npc 对话 角色".split())
_SPEAKER = regex(r"""(?:^|\b(?:name|speaker|who|char|character|by)\s*+)=\s*+["']?([^"'=\n]{1,40}+)(?:["']|$)""")
_IN_A_SENTENCE = regex(r"(?<=[a-z,] )</?[\w-]++>(?: [a-z]|[,.;] )|(?<=[一-鿿])</?[\w-]++> ?(?:标签|標籤)")
_MAX_DEPTH = 32  # Deeper tags are dropped without looking at what they wrap, which keeps nesting linear.


class _Element(NamedTuple):
    name: str
    attributes: str
    first_piece: int

    @property
    def names(self) -> list[str]:
        """Its own, and its classes."""
        classes = " ".join("".join(found) for found in _CLASSES.findall(self.attributes))
        return [self.name, *classes.lower().split()]


def without_tags(text: str, left_out: list[LeftOut], *, generated: bool, tags: Tags) -> str:
    first, *rest = text.split("<!--")
    for piece in rest:
        comment, closed, _ = piece.partition("-->")
        if closed:
            left_out.append(LeftOut("code", comment))
    text = first + "".join(piece.split("-->", 1)[-1] for piece in rest)
    return _Unwrapper(left_out, generated, tags).unwrap(text)


def own_tags(text: str) -> set[str]:
    """The names of the elements that are not HTML."""
    return {name.lower() for closes, name, _ in _TAG.findall(text) if closes} - _HTML_BLOCKS - _HTML_INLINE


class _Unwrapper:
    def __init__(self, left_out: list[LeftOut], generated: bool, tags: Tags) -> None:
        self._left_out = left_out
        self._generated = generated
        self._tags = tags
        self._pieces: list[str] = []
        self._opened: list[_Element] = []
        self._depths: Counter[str] = Counter()

    def unwrap(self, text: str) -> str:
        found = list(_TAG.finditer(text))
        closable = {tag[2].lower() for tag in found if tag[1]}
        end = 0
        for tag in found:
            name = tag[2].lower()
            self._pieces.append(text[end : tag.start()])
            end = tag.end()
            if not self._depths[name] and _is_talked_about(tag):
                self._pieces.append(tag[0])
            elif tag[1]:
                while self._depths[name] and self._close() != name:
                    pass
            elif (name in closable or self._was_cut_off(tag)) and not tag[0].endswith("/>"):
                if len(self._opened) < _MAX_DEPTH:
                    self._opened.append(_Element(name, tag[3] or "", len(self._pieces)))
                    self._depths[name] += 1
            else:
                self._pieces.append(self._lone(tag))
        self._pieces.append(text[end:])
        while self._opened:
            self._close()
        return "".join(self._pieces)

    def _was_cut_off(self, tag: re.Match[str]) -> bool:
        """A reply can end inside a block. In the middle of a line, its tag is only being talked about."""
        name = tag[2].lower()
        if not self._generated or tag.string[max(0, tag.start() - 1) : tag.start()] not in ("", "\n", ">"):
            return False
        is_known = name in self._tags.drop or STATUS_WORD.search(name) or MENU_TITLE.fullmatch(name)
        return bool(_KINDS_BY_NAME["code"].fullmatch(name) or (is_known and not tag[3]))

    def _lone(self, tag: re.Match[str]) -> str:
        name, attributes = tag[2].lower(), tag[3] or ""
        is_prose = attributes.strip(" /") and "=" not in attributes  # <I can hear you>, not <i class="x">
        if name in self._tags.drop:
            self._left_out.append(LeftOut("dropped", tag[0], name))
            return ""
        if speaker := _speaker(name, attributes):
            return f"\n{speaker}: "
        if name in _HTML_BLOCKS and not is_prose:
            return "\n"
        if tag[0].endswith("/>") or (name in _HTML_INLINE and not is_prose):
            return ""
        return tag[0]

    def _close(self) -> str:
        element = self._opened.pop()
        self._depths[element.name] -= 1
        inner = "".join(self._pieces[element.first_piece :])
        self._pieces[element.first_piece :] = [self._sifted(element, inner)]
        return element.name

    def _sifted(self, element: _Element, inner: str) -> str:
        """What stands in the story in the element's place."""
        lines = [line for line in inner.split("\n") if line.strip(FRAME)]
        title = inner.strip().partition("\n")[0][:60].lower() if element.name == "details" else ""
        names = [*element.names, title.strip(FRAME)]
        label = names[-1] or element.name
        if not self._tags.keep.isdisjoint(names):
            return f"\n{shielded(inner)}\n"
        body = lines[1:] if title and len(lines) > 1 else lines
        kind = self._kind(element, title, body) if self._tags.drop.isdisjoint(names) else "dropped"
        if kind is None:
            return self._unwrapped(element, inner, lines)
        self._left_out.append(LeftOut(kind, one_line(body) if kind == "status" else "\n".join(body), label))
        return "\n" if kind in ("status", "menu") else ""

    def _kind(self, element: _Element, title: str, lines: list[str]) -> Kind | None:
        """Why the element is not story, if it surely is not."""
        name = element.name
        if name == "script" and not self._generated:
            return None
        for kind, pattern in _KINDS_BY_NAME.items():
            if pattern.fullmatch(name):
                return kind
        if name in _HTML_INLINE or name == "summary":
            is_option = name == "button" and self._generated and lines and OPTION.match(lines[0])
            return "menu" if is_option else None
        if title and (_THINKING_TITLE.fullmatch(title) or "reasoning" in element.names):
            return "thinking"
        if self._generated and _is_menu(element, title):
            return "menu"
        if name in ("image", "pic") and len(lines) == 1 and lines[0].count(",") > 3 and "." not in lines[0]:
            return "picture"
        return "status" if _is_status(element, title, lines) else None

    def _unwrapped(self, element: _Element, inner: str, lines: list[str]) -> str:
        if element.name in ("td", "th"):
            return f"{inner} "
        if element.name == "button" and any(_is_menu(outer, "") for outer in self._opened):
            return f"{inner}\n"
        if element.name in _HTML_INLINE:
            return inner
        if speaker := _speaker(element.name, element.attributes):
            script = [_script_line(speaker, line.strip(), element.name) for line in lines]
            return "\n".join(["", *script, ""])
        if element.name == "speaker" and re.fullmatch(r"\w[\w '.-]{0,30}", inner) and inner.count(" ") < 3:
            return f"\n{inner}: "
        return f"\n{inner}\n"


def _is_talked_about(tag: re.Match[str]) -> bool:
    name = tag[2].lower()
    if name in _HTML_BLOCKS or name in _HTML_INLINE:
        return False
    return is_quoted(tag) or bool(_IN_A_SENTENCE.match(tag.string, tag.start()))


def _is_menu(element: _Element, title: str) -> bool:
    return any(map(MENU_TITLE.fullmatch, [*element.names, re.sub(r"^\W+|\W+$", "", title)]))


def _is_status(element: _Element, title: str, lines: list[str]) -> bool:
    if STATUS_WORD.search(" ".join(element.names)):
        return True
    if not title:
        return False
    keys = " ".join(key for key, _ in fields_of(lines))
    names_status = is_status_title(title) or (keys and STATUS_WORD.search(title))
    return bool(GAME_KEY.search(keys) or (names_status and " of " not in title))  # Not "Secretary of State".


def _speaker(name: str, attributes: str) -> str:
    found = _SPEAKER.search(attributes) if name in _SPEECH_TAGS else None
    return found[1].strip() if found else ""


def _script_line(speaker: str, line: str, tag: str) -> str:
    """A tag that names a character may hold what they do as well as what they say."""
    if line.startswith(tuple('"“「『«*')):
        return f"{speaker}: {line}"
    if re.search('["“「]', line):
        return line
    return f"{speaker}: {line}" if tag in ("char", "character", "npc", "角色") else f'{speaker}: "{line}"'
