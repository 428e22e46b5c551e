// Before each send: ask Python for the prompt, and shape SillyTavern's copy of the chat to match.
// The saved chat is never touched, and on any failure the send goes ahead as it would without the extension.

import { askAboutChat } from './chat.js';
import { placeMemory } from './memory.js';
import { allowedSummarizer, fetchNotes } from './notes.js';
import { chatState, isOn, show } from './state.js';
import { reasonOf, t, tavern, warn } from './tavern.js';
import { watchSend } from './watching.js';

const PATIENCE_MS = 8000;

/**
 * @param {Row[]} messages SillyTavern's copy, to be changed in place.
 * @param {number} _contextSize
 * @param {(immediately: boolean) => void} abort
 * @param {string} type
 */
export async function intercept(messages, _contextSize, abort, type) {
    watchSend(null);
    if (!isOn()) {
        placeMemory(null);
        return;
    }
    const patience = AbortSignal.timeout(PATIENCE_MS);
    const opened = openChat();
    try {
        const rows = tavern().chat.slice(0, type === 'swipe' ? -1 : undefined);
        const view = await askAboutChat('compact', { spend: Boolean(allowedSummarizer()) }, { rows, signal: patience });
        if (opened !== openChat()) {
            abort(true); // SillyTavern would put the reply into the chat that is open now.
            return;
        }
        const { folded, tail } = split(messages, rows, view);

        messages.splice(0, messages.length, ...folded, ...tail);
        placeMemory(view);
        chatState().room_tokens = view.room_tokens;
        watchSend({ view, tail: tail.map((message) => message.mes) });
        show({ view, error: '', recalled: view.recalled });
        fetchNotes();
    } catch (failure) {
        if (opened !== openChat()) {
            abort(true);
            return;
        }
        placeMemory(null);
        const error = patience.aborted ? t`the Python side did not answer in time` : reasonOf(failure);
        show({ view: null, error, recalled: '' });
        warn(t`This message was sent without compacting: ${error}`);
    }
}

const openChat = () => `${tavern().groupId ?? tavern().characterId}/${tavern().chatId}`;

/**
 * Folded messages are flagged, not removed, since lore's timers count them. Only a leading run may be flagged.
 * @param {Row[]} messages
 * @param {Row[]} rows
 * @param {View} view
 */
function split(messages, rows, view) {
    const numbers = numbersByIndex(rows);
    const { ignore } = tavern().symbols;
    /** @type {Row[]} */
    const folded = [];
    /** @type {Row[]} */
    const tail = [];
    const revived = [...view.revived]; // Hidden by an export, but now in the tail.
    /** @type {(message: Row, number: number) => unknown} */
    const keep = (message, number) => tail.push({ ...message, mes: (view.recall[number] ?? '') + message.mes });
    /** @param {number} before */
    const revive = (before) => {
        while (revived[0] < before) {
            keep({ ...rows[revived[0]], is_system: false }, revived[0]);
            revived.shift();
        }
    };

    for (const message of messages) {
        const number = numbers[message.index ?? NaN]; // Another extension's message has none, and is kept.
        if (number < view.tail_start && !view.kept_earlier.includes(number)) {
            folded.push({ ...message, extra: { ...message.extra, [ignore]: true } });
        } else {
            revive(number);
            keep(message, number);
        }
    }
    revive(Infinity);
    return { folded, tail };
}

/**
 * A copy's `index` counts only the messages that SillyTavern would send.
 * @param {Row[]} rows
 */
function numbersByIndex(rows) {
    const withTools = tavern().isToolCallingSupported();
    /** @param {Row} row */
    const isSent = (row) => !row.is_system || (withTools && Array.isArray(row.extra?.tool_invocations));
    return [...rows.keys()].filter((number) => isSent(rows[number]));
}
