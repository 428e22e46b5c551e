"""What a chat file is made of, in tokens of text: who speaks, and how much is not story or is never sent."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from chatcompact.chat import Chat
from chatcompact.formats.bookkeeping import is_cut, restored
from chatcompact.formats.rows import Row
from chatcompact.formats.sillytavern import extra_of, is_story
from chatcompact.text.markup import NO_TAGS, LeftOut, Tags, sift
from chatcompact.text.markup.elements import own_tags
from chatcompact.tokens import Count

_EXAMPLE_CHARACTERS = 60


@dataclass(frozen=True)
class Speaker:
    name: str
    messages: int
    tokens: int


@dataclass(kw_only=True)
class Omission:
    """All the text that is left out of memory for one reason."""

    kind: str
    tag: str  # The name that --keep-tags takes, if there is one.
    messages: int = 0
    tokens: int = 0
    first_message: int
    example: str


@dataclass(frozen=True, kw_only=True)
class Makeup:
    messages: int
    first_date: datetime | None
    last_date: datetime | None
    speakers: list[Speaker]  # The wordiest first.
    tokens: int  # Of the visible messages: the sum of the next three.
    story_tokens: int
    markup_tokens: int  # HTML, status blocks, menus and the like.
    thinking_tokens: int
    left_out: list[Omission]  # The largest first.
    story_tags: list[str]  # The preset's own tags whose text is read as story.
    # The rest is in the file, but in no prompt.
    reasoning_tokens: int  # Thinking that is stored beside a message.
    hidden_messages: int
    hidden_tokens: int
    unused_swipes: int
    unused_swipe_tokens: int


def makeup_of(
    chat: Chat, rows: Iterable[Row], count: Count, *, include_hidden: bool = False, tags: Tags = NO_TAGS
) -> Makeup:
    """`rows` are those of the file that the chat was read from."""
    messages: Counter[str] = Counter()
    tokens: Counter[str] = Counter()
    story_tokens = thinking_tokens = 0
    omissions: dict[tuple[str, str], Omission] = {}
    story_tags: set[str] = set()
    last_reply = ""
    for message in chat:
        text, generated = message.text, message.role == "assistant"
        story, left_out = sift(text, generated=generated, previous=last_reply, tags=tags)
        size = count(text)
        thinking_size = min(size, sum(count(piece.text) for piece in left_out if piece.kind == "thinking"))
        messages[message.speaker] += 1
        tokens[message.speaker] += size
        thinking_tokens += thinking_size
        story_tokens += size if story == text.strip() else min(size - thinking_size, count(story))
        _tally(omissions, left_out, message.position, count)
        story_tags |= own_tags(text) - own_tags(story) - _tags_in(left_out)
        last_reply = text if generated else last_reply
    dates = [date for message in chat if (date := message.date)]
    return Makeup(
        messages=len(chat),
        first_date=min(dates, default=None),
        last_date=max(dates, default=None),
        speakers=[Speaker(name, messages[name], size) for name, size in tokens.most_common()],
        tokens=tokens.total(),
        story_tokens=story_tokens,
        markup_tokens=tokens.total() - story_tokens - thinking_tokens,
        thinking_tokens=thinking_tokens,
        left_out=sorted(omissions.values(), key=lambda omission: -omission.tokens),
        story_tags=sorted(story_tags),
        **_unsent(rows, count, include_hidden),
    )


def _tally(omissions: dict[tuple[str, str], Omission], left_out: list[LeftOut], position: int, count: Count) -> None:
    texts: dict[tuple[str, str], list[str]] = {}
    for piece in left_out:
        if piece.text.strip():
            texts.setdefault((piece.kind, piece.tag), []).extend(piece.text.split())
    for (kind, tag), words in texts.items():
        text = " ".join(words)
        first = Omission(kind=kind, tag=tag, first_message=position, example=text[:_EXAMPLE_CHARACTERS])
        omission = omissions.setdefault((kind, tag), first)
        omission.messages += 1
        omission.tokens += count(text)


def _tags_in(left_out: list[LeftOut]) -> set[str]:
    return {piece.tag for piece in left_out} | own_tags("".join(piece.text for piece in left_out))


def _unsent(rows: Iterable[Row], count: Count, include_hidden: bool) -> dict[str, int]:
    found = dict.fromkeys(
        ("reasoning_tokens", "hidden_messages", "hidden_tokens", "unused_swipes", "unused_swipe_tokens"), 0
    )
    for row in (restored(row) for row in rows if not is_cut(row)):
        if row.get("is_system") and not (include_hidden and is_story(row)):
            found["hidden_messages"] += 1
            found["hidden_tokens"] += count(_text(row.get("mes")))
        unused = _unused_swipes(row)
        found["unused_swipes"] += len(unused)
        found["unused_swipe_tokens"] += sum(map(count, unused))
        found["reasoning_tokens"] += count(_text(extra_of(row).get("reasoning")))
    return found


def _unused_swipes(row: Row) -> list[str]:
    """`mes` may have been edited since it was chosen, and `swipe_id` may be out of range."""
    swipes = row.get("swipes")
    if not isinstance(swipes, list) or len(swipes) < 2:
        return []
    texts, kept, chosen = list(map(_text, swipes)), _text(row.get("mes")), row.get("swipe_id")
    if kept in texts:
        texts.remove(kept)
    else:
        del texts[chosen if isinstance(chosen, int) and 0 <= chosen < len(texts) else 0]
    return texts


def _text(value: object) -> str:
    value = value.get("message") if isinstance(value, dict) else value  # Chub wraps the text.
    return value if isinstance(value, str) else ""
