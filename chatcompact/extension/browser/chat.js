// The open chat as Python needs it: the saved rows, the settings, and how much room SillyTavern has.

import { currentModel } from './connections.js';
import { chatState, settings } from './state.js';
import { NAME, getMaxPromptTokens, on, presetPrompts, tavern } from './tavern.js';

const UNSENT_FIELDS = { swipes: undefined, swipe_info: undefined, variables: undefined };
const UNSENT_EXTRAS = { reasoning: undefined, display_text: undefined };
const CARD_FIELDS = ['description', 'personality', 'scenario', 'mes_example', 'system_prompt', 'post_history_instructions'];
const SAMPLE = { messages: 20, characters: 500, renewedAfterMessages: 100 };

let constantLore = '';

export function followLore() {
    on('WORLDINFO_ENTRIES_LOADED', (/** @type {Record<string, Json[]>} */ books) => {
        const entries = Object.values(books).flat().filter((entry) => entry.constant && !entry.disable);
        constantLore = entries.map((entry) => entry.content).join('\n');
    });
}

/** @param {Row[]} rows */
export async function describeChat(rows = tavern().chat) {
    const { chatMetadata, getTokenCountAsync } = tavern();
    const sample = sampleOf(rows);
    return {
        rows: rows.map((row) => ({ ...row, ...UNSENT_FIELDS, extra: { ...row.extra, ...UNSENT_EXTRAS } })),
        metadata: { [NAME]: chatMetadata[NAME], script_injects: chatMetadata.script_injects },
        settings: settings(),
        state: chatState(),
        chat_model: currentModel().model,
        // By SillyTavern's count, which decides what fits. It caches counts, so these cost nothing while they stay put.
        sizes: {
            context_tokens: getMaxPromptTokens(),
            preamble_tokens: await getTokenCountAsync(preamble()),
            sample,
            sample_tokens: await getTokenCountAsync(sample),
        },
    };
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
