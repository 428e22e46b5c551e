"""Decide whether what a model sent back is a summary, and tidy it. No I/O.

A false alarm throws away paid work on every run, so each check gives the reply the benefit of the doubt.
"""

import math
import re
from collections import Counter

from chatcompact.chat import whole_characters
from chatcompact.memory.notes import NOW_LABEL
from chatcompact.providers.bodies import field
from chatcompact.providers.usage import usage_of
from chatcompact.summarizers.prompts import UNSPACED
from chatcompact.summarizers.request import Reply, Request, Task
from chatcompact.text.markup import sift, without_thinking
from chatcompact.tokens import rough_tokens

_UNFINISHED = ("length", "aborted", "error", "insufficient_system_resource", "tool_calls")
_SMALLEST_WINDOW_TOKENS = 256
_SLACK_TOKENS = 30  # A small allowance cannot be aimed at closely.

# A refusal speaks in the first person about the task. A note ("Orrin cannot help her") does neither,
# and notes that reach their "Now:" line were not refused, however they begin.
_REFUSAL = re.compile(
    r"(?:(?:I|sorry|apologies|unfortunately|as an?|this|thanks?)\b[^\"“:\n]{0,200}?)?"
    r"\bI(?: am|['’]m)? (?:can['’]?t|can ?not|won['’]t|will not|unable|not able|not going|do(?:n['’]t| not) feel)\b"
    r"[^.\n]{0,40}?\b(?:help|assist|summari|provid|compl|continu|creat|generat|produc|writ|fulfil|engag|process|do th)"
    r"|I (?:must|have to) (?:\w+ )?(?:decline|refuse)"
    r"|(?:(?:很|非常|十分)?(?:抱歉|对不起|對不起)|不好意思|你好|您好|作为|作為|这个问题|我)[^“「：\n]{0,60}?"
    r"(?:无法|無法|不能|不便|没法)[^。\n]{0,20}?(?:提供|协助|協助|帮|幫|总结|總結|生成|处理|處理|回答|满足|继续|完成|给到)",
    re.IGNORECASE,
)

_DECORATION = re.compile(r"```.*|~~~.*|#+ .*|[-*_=—\s]*|</?\w+>")
_PREAMBLE = re.compile(r"(?:here\b|sure\b|以下|好的).*[:：]|(?:notes|summary|recap|笔记|摘要)[:：]?", re.IGNORECASE)
_BULLET = re.compile(r"^(?:[-*+–]\s+|[•·]\s*|\d{1,2}(?:[.)]\s+|、))")

_SPEAKER = re.compile(r"(?:\A|\n\n)([^\n:]{1,40}): ")
_ROLES = frozenset({"User", "Character", "Assistant", "Narrator", "System", "You"})
_WORD = re.compile(r"[^\W\d_]{3,}")
_MID_SENTENCE_WORD = re.compile(r"(?<=[^\W\d_] )[^\W\d_]{3,}")
_NOT_NAMES = frozenset({"The", "She", "They", "There", "This", "That", "Then", "And", "But", "Now"})


def checked(body: object, request: Request, *, sent: str) -> Reply:
    """The summary in a chat completion, or why there is none. `sent` is all the text that the server was given."""
    read_tokens = usage_of(body).input_tokens
    if _was_truncated(sent, read_tokens):
        return Reply(failure=f"the server read only {read_tokens} tokens of the text; raise its context size")
    return _checked_choice(body, request)


def ran_out(body: object) -> bool:
    """Whether the model was stopped by the length limit."""
    return field(body, "choices", 0, "finish_reason") == "length"


def shows_thinking(body: object) -> bool:
    """Whether the model thought: in its text, beside it, or where only the bill tells."""
    message = field(body, "choices", 0, "message")
    content = _text_of(field(message, "content"))
    if content != _spoken(content) or field(message, "reasoning_content") or field(message, "reasoning"):
        return True
    return (usage_of(body).output_tokens or 0) > len(content.encode()) + _SLACK_TOKENS


def _was_truncated(sent: str, read_tokens: int | None) -> bool:
    """Whether the server counted fewer tokens than any tokenizer could have, as Ollama does past its context size."""
    if read_tokens is None or read_tokens < _SMALLEST_WINDOW_TOKENS or read_tokens % 100 == 0:
        return False  # A tiny or round count is a placeholder, not a window.
    fewest_tokens = len(sent.split()) + len(UNSPACED.findall(sent)) // 2
    fills_a_window = abs(read_tokens - 2 ** round(math.log2(read_tokens))) <= 8
    return read_tokens < (fewest_tokens if fills_a_window else fewest_tokens // 2)


def _checked_choice(body: object, request: Request) -> Reply:
    choice = field(body, "choices", 0)
    message, finish = field(choice, "message"), field(choice, "finish_reason")
    if str(finish).startswith("content_filter"):  # Gemini adds its reason.
        return Reply(failure="the provider's moderation rejected the text", rejected=True)
    if not isinstance(message, dict):
        return Reply(failure="the reply is not a chat completion")
    content = _text_of(message.get("content"))
    text = _tidied(_spoken(content), request.task)
    if message.get("refusal") or (_REFUSAL.match(text) and "\nNow: " not in text):
        return Reply(failure="the model refused", rejected=True)
    if not text:
        return Reply(failure="the reply holds only thinking" if shows_thinking(body) else "the reply is empty")
    if finish in _UNFINISHED:
        return Reply(failure="the reply was cut off")
    if rough_tokens(text) > 2 * request.allowance_tokens + _SLACK_TOKENS:
        return Reply(failure="the reply is more than twice as long as asked")
    if _names_nobody(text, request.text):
        return Reply(failure="the reply has none of the text's names")
    return Reply(text=text)


def _text_of(content: object) -> str:
    if isinstance(content, list):  # Some servers answer in typed parts, and their thinking is one.
        parts = [part for part in content if field(part, "type") in ("text", "output_text", None)]
        texts = [field(part, "text") for part in parts if not field(part, "thought")]
        content = "".join(text for text in texts if isinstance(text, str))
    return whole_characters(content) if isinstance(content, str) else ""


def _spoken(content: str) -> str:
    """The reply without its thinking, which some relays fold into a <details> at the start."""
    block, end, rest = content.partition("</details>")
    if end and block.lstrip().startswith("<details") and not sift(block + end)[0]:
        content = rest
    return without_thinking(content)


def _tidied(text: str, task: Task) -> str:
    stripped = (line.replace("**", "").strip() for line in text.splitlines())
    lines = [line for line in stripped if not _DECORATION.fullmatch(line)]
    if lines and _PREAMBLE.fullmatch(lines[0]):
        del lines[0]
    if task == "brief":
        return "\n\n".join(lines)
    lines = [NOW_LABEL.sub("Now: ", _BULLET.sub("", line)) for line in lines]
    return "\n".join(line for line in lines if task == "notes" or not line.startswith("Now: "))


def _names_nobody(summary: str, source: str) -> bool:
    """Whether the source surely has names, and the summary has nothing that could be one of them."""
    speakers = set(_SPEAKER.findall(source))
    words = set(_WORD.findall(source))
    capitalised = {word for word in words if word.istitle() and word.lower() not in words} - _NOT_NAMES
    if not (speakers | capitalised.intersection(_MID_SENTENCE_WORD.findall(source))) - _ROLES - {"Now"}:
        return False
    # Chinese has no capitals, so any three characters that recur may be a name; and 樊照秋 is also called 照秋.
    runs = Counter(source[found.start() : found.start() + 3] for found in UNSPACED.finditer(source))
    names = capitalised | {run for run, times in runs.items() if times > 1 and run.isalpha()}
    names |= {speaker[-2:] for speaker in speakers if UNSPACED.match(speaker)}
    if any(name in summary for name in names):
        return False
    caseless = summary.casefold()
    return not any(speaker.casefold() in caseless for speaker in speakers - {"Now"})
