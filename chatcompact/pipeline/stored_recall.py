"""Store what each turn since the last fold recalled, so that the next run searches only for the new turns."""

from datetime import date
from typing import Any

import orjson

from chatcompact.memory.rendering import summary_text
from chatcompact.pipeline.following import FoldMemory, FollowedChat
from chatcompact.recall import choosing
from chatcompact.recall.choosing import Standing
from chatcompact.recall.lines import Recalled, RecalledLine
from chatcompact.store.base import key_for
from chatcompact.summarizers import offline


def standing_with_store(chat: FollowedChat, remembered: FoldMemory) -> Standing:
    """What `Recall.standing` gives without an embedding model."""
    recall, store = remembered.recall, chat.cache.store
    indexes = recall.indexes(chat.length)
    if not indexes:
        return {}
    key = _key(chat, remembered, indexes.start)
    marks = [_mark(chat, index) for index in indexes]
    stored = store.read(key)
    known = []
    for mark, (stored_mark, standing) in zip(marks, orjson.loads(stored or b"[]"), strict=False):
        if mark != stored_mark:
            break
        known.append({index: _recalled(*fields) for index, fields in standing})
    standings = recall.standings(chat.length, None, known)
    body = orjson.dumps([(mark, each.items()) for mark, each in zip(marks, standings, strict=True)], default=list)
    if body != stored:
        store.write(key, body)
    chat.cache.replace("recall", [key])
    return standings[-1]


def _key(chat: FollowedChat, remembered: FoldMemory, start: int) -> str:
    """All that a search depends on, but for the messages from `start` on."""
    folded, fold = remembered.recall.folded, remembered.fold
    versions = choosing.VERSION, offline.VERSION, chat.shared.tokenizer.name
    room = chat.plan.limits.budget_tokens, remembered.tokens, fold.cut, chat.plan.tail_tokens(fold, start)
    chapters = [chapter.id for chapter in chat.timeline.chapters.between(0, start)]
    labels = [(message.position, str(message.sent)) for message in chat.timeline.messages[:start]]
    corrected = [(messages.start, messages.stop) for messages in folded.corrected]
    memory = summary_text(remembered.memory)
    return key_for("free", "recall", versions, room, chapters, labels, corrected, memory, folded.scenes)


def _mark(chat: FollowedChat, index: int) -> str:
    timeline = chat.timeline
    content, size = timeline.messages[index].content, timeline.size(index, index + 1)
    return key_for("free", content, size, timeline.chapters.passages[index])


def _recalled(text: str, tokens: int, lines: list[Any]) -> Recalled:
    return Recalled(text, tokens, tuple(_line(*fields) for fields in lines))


def _line(text: str, speaker: str, numbers: list[int] | None, sent: str | None) -> RecalledLine:
    first_and_last = (numbers[0], numbers[1]) if numbers else None
    return RecalledLine(text, speaker, first_and_last, date.fromisoformat(sent) if sent else None)
