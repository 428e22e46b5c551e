"""The prompt for a chat's next turn: the fold in force, its memory, the tail, and recall."""

from collections.abc import Sequence
from functools import partial

from chatcompact.chat import Passing
from chatcompact.errors import BudgetTooSmall, ChatError
from chatcompact.memory.plan import LEAST_TURNS_BETWEEN_FOLDS, MIN_MEMORY_TOKENS, Fold, Plan
from chatcompact.memory.rendering import summary_text
from chatcompact.pipeline.building import build_memory
from chatcompact.pipeline.following import FoldMemory, FollowedChat
from chatcompact.pipeline.stored_recall import standing_with_store
from chatcompact.recall.choosing import Recall
from chatcompact.recall.finding import Folded
from chatcompact.results import Prompt, Receipt


def prompt_for(chat: FollowedChat, passing: Sequence[Passing], *, overflow: bool = False, save: bool = False) -> Prompt:
    """With `save`, recall is stored, for a caller whose next turn is another run."""
    timeline, length = chat.timeline, chat.length
    fold = chat.plan.fold_at(length)
    receipt = Receipt()
    try:
        check_room(chat, fold)
    except BudgetTooSmall as error:
        if not overflow:
            raise
        fold = fold.unsqueezed or fold
        receipt.notices.append(f"a message is over the budget of {error.budget_tokens:,} tokens, and was sent whole")
    remembered = chat.fold_memory
    if remembered is None or not remembered.holds_for(fold, chat.cache.store):
        remembered, building = _remember(chat, fold)
        receipt.add(building)
    else:
        receipt.notices += remembered.notices
    background = chat.shared.background
    if background and (fold.cut or 2 * timeline.offsets[length] > chat.shared.limits.budget_tokens):
        from chatcompact.pipeline.background import order_ahead

        order_ahead(chat, background)
    if chat.meaning:
        recall = remembered.recall.standing(length, chat.meaning.closeness)
        receipt.unembedded = chat.meaning.take_unsent()
    else:
        recall = standing_with_store(chat, remembered) if save else remembered.recall.standing(length, None)
    tail = {} if fold.request is None else {fold.request: timeline.messages[fold.request]}
    tail.update(enumerate(timeline.messages[fold.cut : length], fold.cut))
    return Prompt(
        memory=remembered.memory,
        tail=tail,
        recall=recall,
        passing=passing,
        tokens=remembered.tokens + sum(each.tokens for each in recall.values()) + chat.plan.tail_tokens(fold, length),
        chat_tokens=timeline.offsets[length],
        memory_tokens=remembered.tokens,
        folded=fold.cut,
        folded_at=fold.at,
        receipt=receipt,
        chat_model=chat.shared.chat_model,
        advice=_advice(chat, fold),
    )


def check_room(chat: FollowedChat, fold: Fold) -> None:
    limits = chat.plan.limits
    memory = limits.pin_tokens + (MIN_MEMORY_TOKENS if fold.blocks else 0)
    if chat.plan.needed_tokens(fold, chat.length) > limits.budget_tokens:
        folded = chat.timeline.offsets[fold.cut]
        needed = chat.timeline.size(fold.cut, chat.length) + memory
        if 0 < folded < MIN_MEMORY_TOKENS and not limits.carried_tokens:
            needed -= MIN_MEMORY_TOKENS - folded  # A short beginning costs less than its memory would.
        raise BudgetTooSmall(needed, limits.budget_tokens)
    if limits.summary_tokens and memory > limits.summary_tokens:
        raise ChatError(
            f"memory needs {memory} tokens, any pins included, but summary-tokens is {limits.summary_tokens}; raise it"
        )


def _remember(chat: FollowedChat, fold: Fold) -> tuple[FoldMemory, Receipt]:
    if chat.shared.background:
        from chatcompact.pipeline.background import build_without_waiting

        built, held_key, held = build_without_waiting(chat, fold, chat.shared.background)
    else:
        built, held_key, held = build_memory(chat, fold, "memory"), "", None
    folded = Folded(
        timeline=chat.timeline,
        index=chat.index,
        cut=fold.cut,
        scenes=built.chapter_scenes,
        corrected=[correction.messages for correction in chat.edits.corrections],
    )
    free_tokens = partial(_free_tokens, chat.plan, fold, built.tokens)
    recall = Recall(folded, fold, summary_text(built.memory), free_tokens, chat.shared.tokenizer.count)
    notices = tuple(built.receipt.notices)
    remembered = FoldMemory(
        fold=fold,
        memory=built.memory,
        tokens=built.tokens,
        recall=recall,
        notices=notices,
        held_key=held_key,
        held=held,
    )
    chat.fold_memory = remembered if held_key or not built.is_provisional else None
    return remembered, built.receipt


def _free_tokens(plan: Plan, fold: Fold, memory_tokens: int, length: int) -> int:
    return plan.limits.budget_tokens - memory_tokens - plan.tail_tokens(fold, length)


def _advice(chat: FollowedChat, fold: Fold) -> str:
    if not fold.cut or chat.plan.turns_between_folds(fold.at) > LEAST_TURNS_BETWEEN_FOLDS - 0.5:
        return ""
    return (
        f"at a budget of {chat.shared.limits.budget_tokens:,}, messages this long are folded every few turns, which "
        f"costs more and remembers less; a budget of {chat.plan.comfortable_budget(fold.at):,} would suit them"
    )
