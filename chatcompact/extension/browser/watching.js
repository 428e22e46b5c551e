// After each send: tell Python what really went out, and what the provider said that it used.

import { sizesOf } from './chat.js';
import { currentModel } from './connections.js';
import { BEFORE_HISTORY } from './memory.js';
import { ask } from './python.js';
import { chatState, show, shown } from './state.js';
import { Position, on, presetPrompts, t, tavern } from './tavern.js';

/**
 * @typedef {{view: View, tail: string[]}} Send
 * @typedef {{kind: 'note' | 'lore', name: string, text: string}} Part The player's text that may move, or come and go.
 */

const GENERATES = /\/api\/(backends\/[\w-]+|novelai|horde)\/generate(-text)?$/;
const USAGE_LINE = /"(usage|usageMetadata|timings)": ?\{/;

/** @type {Send | null} */
let building = null;
/** @type {Json[]} */
let lore = [];
/** @type {((reply: Promise<string>) => void) | null} */
let awaitsReply = null;
/** @type {Json | null} */
let previous = null;

/** @param {Send | null} send */
export function watchSend(send) {
    building = send;
    lore = [];
    awaitsReply = null;
}

export function followSends() {
    on('CHAT_CHANGED', () => (previous = null));
    on('WORLD_INFO_ACTIVATED', (/** @type {Json[]} */ entries) => (lore = entries));
    on('GENERATE_AFTER_DATA', (/** @type {Json} */ request, /** @type {boolean} */ dryRun) => {
        if (building && !dryRun) {
            const sent = describeSend(building, request.prompt ?? request.input);
            building = null;
            awaitsReply = (reply) => report(sent, reply).catch(console.warn);
        }
    });

    // SillyTavern throws the provider's usage away, so the reply has to be read on its way in.
    const plainFetch = window.fetch;
    window.fetch = (resource, options) => {
        const response = plainFetch(resource, options);
        if (awaitsReply && GENERATES.test(String(resource))) {
            awaitsReply(response.then((reply) => reply.clone().text()).catch(() => ''));
            awaitsReply = null;
        }
        return response;
    };
}

/**
 * @param {Send} send
 * @param {string | Json[]} prompt
 */
function describeSend({ view, tail }, prompt) {
    return {
        messages: Array.isArray(prompt) ? prompt.map(textOf) : [prompt],
        memory: view.memory,
        tail,
        tokens: view.tokens,
        chat_tokens: view.chat_tokens,
        speaker: tavern().name2,
        chat_model: currentModel().model,
        parts: restlessParts(),
    };
}

/**
 * @param {Json} message
 * @returns {string}
 */
function textOf({ content }) {
    return Array.isArray(content) ? content.map((part) => part.text ?? '').join('\n') : (content ?? '');
}

/** @returns {Part[]} */
function restlessParts() {
    /** @type {Part[]} */
    const parts = [];
    for (const entry of lore.filter((each) => !each.constant)) {
        parts.push({ kind: 'lore', name: entry.comment || String(entry.key), text: entry.content });
    }
    for (const [key, { position, depth, value }] of Object.entries(tavern().extensionPrompts)) {
        if (position === Position.IN_CHAT && depth < BEFORE_HISTORY && value) {
            parts.push({ kind: 'note', name: injectionName(key), text: value });
        }
    }
    for (const prompt of presetPrompts().filter((each) => each.injection_position === Position.IN_CHAT)) {
        parts.push({ kind: 'note', name: prompt.name, text: prompt.content });
    }
    return parts;
}

/** @param {string} key */
function injectionName(key) {
    const names = {
        '2_floating_prompt': t`Author's Note`,
        DEPTH_PROMPT: t`Character's Note`,
        customDepthWI: t`World Info`,
    };
    return Object.entries(names).find(([start]) => key.startsWith(start))?.[1] ?? key;
}

/**
 * @param {ReturnType<typeof describeSend>} sent
 * @param {Promise<string>} reply
 */
async function report(sent, reply) {
    const state = chatState();
    const before = previous;
    previous = sent;
    const usage = (await reply).split('\n').filter((line) => USAGE_LINE.test(line));
    const text_tokens = await tavern().getTokenCountAsync(sent.messages.join('\n'));
    const sizes = await sizesOf();
    state.record = await ask('report', { record: state.record, sent, previous: before, sizes, text_tokens, usage });
    if (state === chatState()) {
        show({ view: shown.view });
    }
}
