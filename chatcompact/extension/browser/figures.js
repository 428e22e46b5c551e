// The panel's figures: what is sent, what that saves, and what keeps breaking the provider's cache.

import { box, caution, element, figure, fill, hint, money } from './dom.js';
import { spentUsd } from './spending.js';
import { chatState, drawOn, settings, shown } from './state.js';
import { t, translated } from './tavern.js';

const UNKNOWN = '–';

export function figuresSection() {
    const figures = element('section', { className: 'chatcompact-figures' });
    drawOn(['view'], () => fill(figures, ...(shown.view ? figuresOf(shown.view, chatState()) : [])));
    return figures;
}

/**
 * @param {View} view
 * @param {ChatState} state
 */
function figuresOf({ tokens, chat_tokens, notices, advice }, { record }) {
    const { hit_rate = null, saved_usd = null, breakers = [] } = record ?? {};
    const spent_usd = spentUsd();
    const isKnown = saved_usd !== null && spent_usd !== null;
    return [
        box(
            'chatcompact-tiles',
            tile(figure(tokens), t`tokens sent, of ${figure(chat_tokens)}`),
            tile(hit_rate === null ? UNKNOWN : `${Math.round(100 * hit_rate)}%`, t`cache hits`),
            tile(isKnown ? money(saved_usd - spent_usd) : UNKNOWN, t`saved so far`),
        ),
        isKnown && hint(t`The saving is an estimate against plain SillyTavern, which sends only as much of the chat as fits your Context Size.`),
        ...breakers.map((breaker) => caution(cureFor(breaker))),
        ...notices.map((notice) => caution(translated(notice))),
        advice && caution(translated(advice), hint(howToRaiseBudget())),
    ];
}

function howToRaiseBudget() {
    return settings().budget ? t`Raise it under Limits, below.` : t`Raise it with Context Size, in AI Response Configuration.`;
}

/** @type {(value: string, label: string) => HTMLElement} */
const tile = (value, label) => box('', element('b', {}, value), hint(label));

/** @param {SendRecord['breakers'][number]} breaker */
function cureFor({ kind, name }) {
    return {
        note: t`"${name}" moves with every message, which breaks the cache. Set its depth to 0, or place it before the chat.`,
        lore: t`The lore entry "${name}" comes and goes, which breaks the cache. Make it constant, or put it at depth 0.`,
        group: t`The card changes with each speaker, which breaks the cache. Set the group to "Join character cards", and keep {{char}} out of the main prompt.`,
        card: t`Your card or preset keeps changing, which breaks the cache. Look for a macro such as {{random}} or {{time}}.`,
        history: t`Older messages keep changing, which breaks the cache. Look for a regex script with a depth limit.`,
        unmarked: t`Claude caches only when asked. In SillyTavern's config.yaml, set cachingAtDepth to 0 and enableSystemPromptCache to true.`,
    }[kind];
}
