"""The faults in a client's set-up that cost money or memory, each with its cure. A warning holds no chat text."""

from collections.abc import Sequence
from dataclasses import dataclass

from chatcompact.chat import Message
from chatcompact.compactor import Compactor
from chatcompact.results import Prompt
from chatcompact.server.following import Sighting
from chatcompact.tokens import message_tokens

FAULTS = {
    "history_cut": (
        "the client dropped the chat's oldest messages before sending it, so they cannot be remembered and the "
        "provider's cache misses; in SillyTavern, raise Context Size until the whole chat fits"
    ),
    "prefix_changing": (
        "message {changing} of the request, ahead of the history, keeps changing, so the provider's cache misses all "
        "that follows; look for keyed lore (make it constant, or put it at a depth), a time or random macro, the "
        "Summarize extension, or a group that swaps cards (join them)"
    ),
    "moving_note": (
        "a note in the history moves on each turn, so the provider's cache misses at least {spoiled_tokens:,} more "
        'tokens a turn{cost}; in SillyTavern, set the Author\'s Note to "After Main Prompt", and put lore, character '
        "notes and post-history instructions ahead of the chat history"
    ),
    "doubtful_preamble": (
        "cannot tell where the card and preset end, so {doubtful} of the first messages ({doubtful_tokens:,} tokens) "
        "will be kept word for word, outside the budget; in SillyTavern, restore the New Chat utility prompt to "
        '"[Start a new Chat]"'
    ),
    "single_message": (
        "the history is one long message, which cannot be compacted; in SillyTavern, choose any prompt "
        'post-processing but "Single user message"'
    ),
}


@dataclass(frozen=True)
class Checkup:
    """Of one request."""

    sighting: Sighting
    doubtful: Sequence[Message]  # What was kept in case it is preamble.
    prompt: Prompt
    model: str
    compactor: Compactor

    def faults(self) -> list[str]:
        sighting, prompt = self.sighting, self.prompt
        is_over_budget = prompt.tokens > self.compactor.budget_tokens
        shown = {
            "history_cut": sighting.is_cut,
            "prefix_changing": sighting.changing_message is not None,
            "moving_note": sighting.keeps_moving and self._spoiled(),
            "doubtful_preamble": self.doubtful and prompt.folded,
            "single_message": is_over_budget and len(prompt.tail) == 1 and not prompt.folded,
        }
        return [fault for fault in FAULTS if shown[fault]]

    def warning(self, fault: str) -> str:
        spoiled_tokens = self._tokens(self._spoiled())
        return FAULTS[fault].format(
            changing=(self.sighting.changing_message or 0) + 1,
            spoiled_tokens=spoiled_tokens,
            cost=self._cost_of_missing(spoiled_tokens) if fault == "moving_note" else "",
            doubtful=len(self.doubtful),
            doubtful_tokens=self._tokens(self.doubtful),
        )

    def _spoiled(self) -> list[Message]:
        """The messages that the cache could serve on the next turn, but for a note before or in them."""
        prompt = self.prompt
        places = [place for place, _ in prompt.passing if place >= max(1, prompt.folded)]
        places += [index for index, message in prompt.tail.items() if message.glued]
        if not places:
            return []
        return [message for index, message in prompt.tail.items() if index >= min(places)]

    def _tokens(self, messages: Sequence[Message]) -> int:
        return sum(message_tokens(message, self.compactor.tokenizer.count) for message in messages)

    def _cost_of_missing(self, tokens: int) -> str:
        from chatcompact.providers.prices import Prices

        rates = Prices(self.compactor.settings.prices).tariff(self.model).rates(tokens)
        if rates is None or rates.input <= rates.cached:
            return ""
        return f" (${1000 * tokens * (rates.input - rates.cached):,.2f} in 1,000 turns on {self.model})"
