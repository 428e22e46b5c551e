// The open chat as Python needs it: the saved rows, the settings, and how much room SillyTavern has.

import { currentModel } from './connections.js';
import { ask } from './python.js';
import { chatKey } from './spending.js';
import { chatState, settings } from './state.js';
import { NAME, getMaxPromptTokens, on, presetPrompts, tavern } from './tavern.js';

/** @typedef {{id: string, rows: {mes: string, rest: string}[]}} Sent */

/** @type {Sent} */
const NOTHING_SENT = { id: '', rows: [] };
const ROWS_FORGOTTEN = 'rows forgotten'; // Python's answer after a restart.
const CARD_FIELDS = ['description', 'personality', 'scenario', 'mes_example', 'system_prompt', 'post_history_instructions'];
const SAMPLE = { messages: 20, characters: 500, renewedAfterMessages: 100 };

let lastSent = NOTHING_SENT;
let constantLore = '';

export function followLore() {
    on('WORLDINFO_ENTRIES_LOADED', (/** @type {Record<string, Json[]>} */ books) => {
        const entries = Object.values(books).flat().filter((entry) => entry.constant && !entry.disable);
        constantLore = entries.map((entry) => entry.content).join('\n');
    });
}

/**
 * Ask Python something that needs the chat. Only the rows after those that it already has are sent.
 * @template {keyof Actions} Action
 * @param {Action} action
 * @param {Json} details
 * @param {{rows?: Row[], signal?: AbortSignal}} options
 * @returns {Promise<Actions[Action]>}
 */
export async function askAboutChat(action, details, { rows = tavern().chat, signal } = {}) {
    const { chatMetadata, name1, uuidv4 } = tavern();
    const sending = { id: uuidv4(), rows: rows.map(trimmed) };
    const request = {
        metadata: { [NAME]: chatMetadata[NAME], script_injects: chatMetadata.script_injects },
        chat_key: chatKey(),
        user_name: name1,
        settings: settings(),
        state: chatState(),
        chat_model: currentModel().model,
        sizes: await sizesOf(rows),
        ...details,
    };
    let result = await ask(action, { ...request, ...changesSince(lastSent, sending) }, signal);
    if (/** @type {unknown} */ (result) === ROWS_FORGOTTEN) {
        result = await ask(action, { ...request, ...changesSince(NOTHING_SENT, sending) }, signal);
    }
    lastSent = sending;
    return result;
}

/** By SillyTavern's count, which decides what fits. It caches counts, so these cost nothing while they stay put. */
export async function sizesOf(rows = tavern().chat) {
    const sample = sampleOf(rows);
    return {
        context_tokens: getMaxPromptTokens(),
        preamble_tokens: await tavern().getTokenCountAsync(preamble()),
        sample,
        sample_tokens: await tavern().getTokenCountAsync(sample),
    };
}

/**
 * The text stays apart from the rest, since an unchanged string compares at once.
 * @param {Row} row
 */
function trimmed({ mes, extra, swipes: _swipes, swipe_info: _swipeInfo, variables: _variables, ...rest }) {
    return { mes, rest: JSON.stringify({ ...rest, extra: { ...extra, reasoning: undefined, display_text: undefined } }) };
}

/** @type {(before: Sent, now: Sent) => Json} */
function changesSince(before, now) {
    /** @param {number} number */
    const isSame = (number) => before.rows[number]?.mes === now.rows[number].mes && before.rows[number]?.rest === now.rows[number].rest;
    let kept = 0;
    while (kept < now.rows.length && isSame(kept)) {
        kept++;
    }
    const rows = now.rows.slice(kept).map(({ mes, rest }) => ({ mes, ...JSON.parse(rest) }));
    return { rows, rows_id: now.id, earlier_rows: { id: before.id, kept } };
}

/** What is known of the card, preset and lore before a prompt is built. The rest is measured afterwards. */
function preamble() {
    const { characters, characterId, powerUserSettings, mainApi } = tavern();
    const card = characters[Number(characterId)]?.data ?? {};
    const { persona_description: persona, sysprompt } = powerUserSettings;
    return [
        ...CARD_FIELDS.map((field) => card[field]),
        ...presetPrompts().map((prompt) => prompt.content),
        mainApi !== 'openai' && sysprompt.enabled ? sysprompt.content : '',
        persona,
        constantLore,
    ].join('\n');
}

/** @param {Row[]} rows */
function sampleOf(rows) {
    const end = Math.max(SAMPLE.messages, rows.length - (rows.length % SAMPLE.renewedAfterMessages));
    return rows.slice(end - SAMPLE.messages, end).map((row) => String(row.mes).slice(0, SAMPLE.characters)).join('\n');
}
