"""What a message holds, in the shapes of OpenAI's two APIs, Anthropic, Gemini, Ollama and the AI SDK.

A part of any other shape raises ValueError, so that nothing is read as empty or sent uncounted.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

Part = Mapping[str, Any]

# Providers count media each in their own way. These are near the middle of what they publish.
_MEDIA_TOKENS = 1000
_SMALL_PICTURE_TOKENS = 85
_RECORDING_BYTES_PER_TOKEN = 500
_CIPHER_BYTES_PER_TOKEN = 6

_TEXTS = frozenset({"text", "input_text", "output_text", "refusal"})
_THOUGHTS = frozenset({"thinking", "redacted_thinking", "reasoning", "reasoning_text", "summary_text"})
_PICTURES = frozenset({"image", "image_url", "input_image", "computer_screenshot"})
_OTHER_MEDIA = frozenset(
    "audio audio_url input_audio video video_url input_video file input_file document document_url media "
    "inline_data inlineData file_data fileData".split()
)
_CALLS = ("tool_use", "_call", "tool-call", "functionCall", "executable_code", "executableCode")
_RESULTS = ("_result", "_output", "tool-result", "function_response", "functionResponse", "codeExecutionResult")
_UNSENT = ("step-start", "source", "data-", "cachePoint")  # For the client's own use.
_NOT_THE_KIND = frozenset({"thought", "thoughtSignature", "thought_signature", "videoMetadata", "cache_control"})


@dataclass
class Contents:
    texts: list[str] = field(default_factory=list)
    thoughts: list[str] = field(default_factory=list)
    media_tokens: int = 0
    has_results: bool = False

    def add(self, content: object) -> None:
        """Text, a part, or a list of them."""
        if isinstance(content, str):
            self.texts.append(content)
        elif isinstance(content, Mapping):
            self._add_part(content)
        elif isinstance(content, list | tuple):
            for part in content:
                self.add(part)
        elif content is not None:
            raise ValueError(f"content of type {type(content).__name__}")

    def add_call(self, call: Part) -> None:
        call = call.get("function") or call.get("custom") or call
        name = _first(call, "name", "toolName") or "tool"
        self.texts.append(f"{name}({_first(call, 'arguments', 'input', 'args', 'action', 'code') or ''})")

    def add_result(self, result: object) -> None:
        """A tool may return anything, so what is not parts is data, and is read as it stands."""
        if isinstance(result, Mapping) and result.keys() == {"type", "value"}:
            result = result["value"]
        items: list[Any] = result if isinstance(result, list) else [result]
        for item in items:
            kind = str(item.get("type")) if isinstance(item, Mapping) else ""
            if kind in _PICTURES or kind in _OTHER_MEDIA or (kind in _TEXTS and "text" in item):
                self._add_part(item)
            elif kind and "encrypted_content" in item:
                self.add_thought(item)
            elif item is not None:
                self.texts.append(str(item))

    def add_thought(self, thought: object) -> None:
        if isinstance(thought, str):
            self.thoughts.append(thought)
        elif isinstance(thought, list):
            for each in thought:
                self.add_thought(each)
        elif isinstance(thought, Mapping):
            self.add_thought(_first(thought, "thinking", "text", "reasoning", "content", "summary"))
            self.media_tokens += size_of(_first(thought, "data", "encrypted_content")) // _CIPHER_BYTES_PER_TOKEN

    def add_pictures(self, count: int) -> None:
        self.media_tokens += count * _MEDIA_TOKENS

    def _add_part(self, part: Part) -> None:
        kind = part.get("type") or next((key for key in part if key not in _NOT_THE_KIND), "")
        body = part if "type" in part else part.get(kind)  # Gemini names a part's kind by its key.
        if kind in _THOUGHTS or part.get("thought"):
            self.add_thought(part)
        elif kind in _TEXTS:
            self.add(part["refusal" if kind == "refusal" else "text"])
        elif kind in _PICTURES or kind in _OTHER_MEDIA:
            self._add_media(kind, part)
        elif kind.endswith(_CALLS) and isinstance(body, Mapping):
            self.add_call(body)
        elif kind.endswith(_RESULTS) and isinstance(body, Mapping):
            self.has_results = True
            self.add_result(_first(body, "content", "output", "result", "response"))
        elif kind.startswith("tool-") or kind == "dynamic-tool":  # The AI SDK keeps a call and its result together.
            call = part.get("toolInvocation", part)
            self.add_call({"name": call.get("toolName") or kind.removeprefix("tool-"), **call})
            self.add_result(_first(call, "output", "result", "errorText"))
        elif kind and not kind.startswith(_UNSENT):
            raise ValueError(f"a part of the unknown type {kind[:40]!r}")

    def _add_media(self, kind: str, part: Part) -> None:
        source = _first(part, "source", kind)
        source = source if isinstance(source, Mapping) else part
        media_type = str(_first(source, "mimeType", "mime_type", "mediaType", "media_type"))
        if source.get("type") in ("text", "content"):  # A document that is given as text.
            self.add(_first(source, "data", "content"))
        elif source.get("detail") == "low":
            self.media_tokens += _SMALL_PICTURE_TOKENS
        elif kind in _PICTURES or media_type.startswith("image/"):
            self.add_pictures(1)
        else:
            self.media_tokens += max(_MEDIA_TOKENS, size_of(part) // _RECORDING_BYTES_PER_TOKEN)


def is_readable(part: object) -> bool:
    try:
        Contents().add(part)
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
        return False
    return True


def size_of(value: object) -> int:
    """About how many bytes a piece of JSON takes."""
    if isinstance(value, Mapping):
        return sum(map(size_of, value)) + sum(map(size_of, value.values()))
    if isinstance(value, list | tuple):
        return sum(map(size_of, value))
    return len(value) + 3 if isinstance(value, str | bytes) else 4


def _first(part: Part, *keys: str) -> Any:
    for key in keys:
        if part.get(key) not in (None, "", []):
            return part[key]
    return None
