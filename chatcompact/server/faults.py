"""The faults in a client's set-up that cost money or memory, each with its cure. A warning holds no chat text."""

from collections.abc import Sequence

from chatcompact.chat import Message
from chatcompact.compactor import Compactor
from chatcompact.results import Prompt
from chatcompact.server.following import Sighting
from chatcompact.tokens import message_tokens

FAULTS = ("history_cut", "prefix_changing", "moving_note", "doubtful_preamble", "single_message")


def faults_in(
    sighting: Sighting, doubtful: Sequence[Message], prompt: Prompt, model: str, compactor: Compactor
) -> dict[str, str]:
    """A warning for each of FAULTS that a request shows. `doubtful` is what was kept in case it is preamble."""
    count = compactor.tokenizer.count
    warnings = {}
    if sighting.is_cut:
        warnings["history_cut"] = (
            "the client dropped the chat's oldest messages before sending it, so they cannot be remembered and the "
            "provider's cache misses; in SillyTavern, raise Context Size until the whole chat fits"
        )
    if sighting.changing_message is not None:
        warnings["prefix_changing"] = (
            f"message {sighting.changing_message + 1} of the request, ahead of the history, keeps changing, so the "
            "provider's cache misses all that follows; look for keyed lore (make it constant, or put it at a depth), "
            "a time or random macro, the Summarize extension, or a group that swaps cards (join them)"
        )
    spoiled = _spoiled(prompt) if sighting.keeps_moving else []
    if spoiled:
        tokens = sum(message_tokens(message, count) for message in spoiled)
        warnings["moving_note"] = (
            f"a note in the history moves on each turn, so the provider's cache misses at least {tokens:,} more tokens "
            f"a turn{_extra_cost(tokens, model, compactor)}; in SillyTavern, set the Author's Note to \"After Main "
            'Prompt", and put lore, character notes and post-history instructions ahead of the chat history'
        )
    if doubtful and prompt.folded:
        tokens = sum(message_tokens(message, count) for message in doubtful)
        warnings["doubtful_preamble"] = (
            f"cannot tell where the card and preset end, so {len(doubtful)} of the first messages ({tokens:,} tokens) "
            "will be kept word for word, outside the budget; in SillyTavern, restore the New Chat utility prompt to "
            '"[Start a new Chat]"'
        )
    if prompt.tokens > compactor.budget_tokens and len(prompt.tail) == 1 and not prompt.folded:
        warnings["single_message"] = (
            "the history is one long message, which cannot be compacted; in SillyTavern, choose any prompt "
            'post-processing but "Single user message"'
        )
    return warnings


def _spoiled(prompt: Prompt) -> list[Message]:
    """The messages that the cache could serve on the next turn, but for a note before or in them."""
    places = [place for place, _ in prompt.passing if place >= max(1, prompt.folded)]
    places += [index for index, message in prompt.tail.items() if message.glued]
    return [message for index, message in prompt.tail.items() if places and index >= min(places)]


def _extra_cost(tokens: int, model: str, compactor: Compactor) -> str:
    from chatcompact.providers.prices import Prices

    rates = Prices(compactor.settings.prices).tariff(model).rates(tokens)
    if rates is None or rates.input <= rates.cached:
        return ""
    return f" (${1000 * tokens * (rates.input - rates.cached):,.2f} in 1,000 turns on {model})"
