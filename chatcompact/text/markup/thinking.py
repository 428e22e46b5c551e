"""Take out a model's thinking, whether its block is whole, never closed, or was opened by the prompt."""

import re
from collections.abc import Collection

from chatcompact.text.markup.code import fences, is_quoted
from chatcompact.text.markup.kinds import LeftOut
from chatcompact.text.patterns import regex

_NAMES = (
    r"(?:\w{1,12}:)?(?:think(?:ing)?(?:[_-]\w{1,20})?|thoughts?|(?:thought|reasoning)_process|reasoning|analysis"
    r"|scratchpad|cot|chain_of_thought|思考(?:过程|過程)?|思维链|思維鏈)"
)
# How models other than those that write <think> open and close their thinking.
_OTHER_MARKERS = {
    r"<\|channel>thought": r"<channel\|>",  # Gemma
    r"<\|channel\|>analysis": r"<\|end\|>|<\|channel\|>final",  # gpt-oss
    r"<\|START_THINKING\|>": r"<\|END_THINKING\|>",  # Command
    r"<\|begin_of_thought\|>": r"<\|end_of_thought\|>",  # OpenThinker
    r"<\|inner_prefix\|>": r"<\|inner_suffix\|>",  # Apertus
    r"\[(?-i:THINK)\]|\[think(?:ing)?\](?=[^\[]*+\[/think)": r"\[/think(?:ing)?\]",  # Magistral
    "◁think▷": "◁/think▷",  # Kimi
}
_MARKER = regex(
    rf"(?=[<\[◁])(?:(?P<opens><(?P<name>{_NAMES})(?:\s[^<>]*+)?>|{'|'.join(_OTHER_MARKERS)})"
    rf"|</(?P<closed>{_NAMES})\s*+>|{'|'.join(_OTHER_MARKERS.values())})",
    re.IGNORECASE,
)
# What is left of thinking when a server strips the tokens around it, or a model sets it off in plain text.
_LEADING_THOUGHT = regex(
    r"\s*+(?:analysis.*?assistantfinal|Here(?: is|'s) my thought process:.*?Here(?: is|'s) my response:"
    r"|```think(?:ing)?\n.*?\n```|Thinking\.\.\.\n.*?\.\.\.done thinking\."
    r"|\*?Thinking\.\.\.\*?\n++(?:>[^\n]*+\n++)++)",
    re.DOTALL,
)
_TEMPLATE_TOKEN = regex(
    r"(?<!`)(?:<\|start\|>assistant|<\|(?:message|return|im_end|eot_id|(?:START|END)_RESPONSE"
    r"|(?:begin|end)_of_solution)\|>|<end_of_turn>|<turn\|>)(?!`)"
)
_SENTENCE_SO_FAR = regex(r"(?:[\w,:] |[(，（：一-鿿] ?)\**\Z")
_SENTENCE_GOES_ON = regex(r"\**(?: [a-z(]|[,.;)，。、）]|\s?(?:标签|標籤|标记|和|与|之[前后间]))")


def without_thinking(text: str, left_out: list[LeftOut] | None = None, *, keep: Collection[str] = ()) -> str:
    """A marker that is quoted, or stands in a sentence as a word does, is only being talked about."""
    left_out = [] if left_out is None else left_out
    if leading := _LEADING_THOUGHT.match(text):
        left_out.append(LeftOut("thinking", leading[0]))
        text = text[leading.end() :]
    if "<" not in text and "[" not in text and "◁" not in text:
        return text
    kept: list[str] = []
    end = 0
    for start, stop, name in _blocks(text, keep):
        kept.append(text[end:start])
        left_out.append(LeftOut("thinking", text[start:stop], name))
        end = stop
    return _TEMPLATE_TOKEN.sub("", "".join(kept) + text[end:])


def _blocks(text: str, keep: Collection[str]) -> list[tuple[int, int, str]]:
    """The start, stop and tag of each stretch of thinking."""
    blocks: list[tuple[int, int, str]] = []
    opening: re.Match[str] | None = None
    fenced = [range(start, stop) for start, stop, _ in fences(text)][::-1] if "```" in text else []
    for marker in _MARKER.finditer(text):
        while fenced and fenced[-1].stop <= marker.start():
            fenced.pop()
        is_code = opening is None and fenced and marker.start() in fenced[-1]
        if is_code or is_quoted(marker) or _name(marker) in keep:
            continue
        if marker["opens"]:
            if opening is None or _is_mid_sentence(opening):
                opening = marker
        elif opening:
            if _holds_thinking(opening, marker):
                blocks.append((opening.start(), marker.end(), _name(opening)))
            opening = None
        elif not (_is_mid_sentence(marker) and _SENTENCE_GOES_ON.match(text, marker.end())):
            ends_reply = marker[0] == "<|end|>" and not text.startswith("<|", marker.end())
            opened_by_prompt = not blocks and not ends_reply
            blocks.append((0 if opened_by_prompt else marker.start(), marker.end(), _name(marker)))
    if opening and not _is_mid_sentence(opening) and not _SENTENCE_GOES_ON.match(text, opening.end()):
        blocks.append((opening.start(), len(text), _name(opening)))
    return blocks


def _holds_thinking(opening: re.Match[str], closing: re.Match[str]) -> bool:
    """Tell "costs <think></think>12" from "between <think> and </think>"."""
    inner = opening.string[opening.end() : closing.start()]
    if not _is_mid_sentence(opening) or not inner.strip():
        return True
    return inner[-1] in "\n.!?。！？" and not _SENTENCE_GOES_ON.match(inner)


def _name(marker: re.Match[str]) -> str:
    return (marker["name"] or marker["closed"] or "").lower()


def _is_mid_sentence(marker: re.Match[str]) -> bool:
    return bool(_SENTENCE_SO_FAR.search(marker.string, max(0, marker.start() - 4), marker.start()))
