// The way to SillyTavern, and to the player's attention.

import { proxies, promptManager } from '/scripts/openai.js';

export { getMaxPromptTokens } from '/script.js';

export const NAME = 'chatcompact';

/** Where an injected prompt stands. */
export const Position = { AFTER_MAIN_PROMPT: 0, IN_CHAT: 1 };

/** Ask anew each time: the context is a snapshot. */
export const tavern = () => SillyTavern.getContext();

/** @type {Context['t']} */
export const t = (strings, ...values) => tavern().t(strings, ...values);

/**
 * What Python said, in the player's language if zh.json has it with its numbers left open.
 * @param {string} text
 */
export function translated(text) {
    const number = /\d+(?:,\d{3})*/g;
    return t(text.split(number), ...(text.match(number) ?? []));
}

/**
 * @param {string} event A name from SillyTavern's eventTypes.
 * @param {(...data: any[]) => unknown} listener
 */
export function on(event, listener) {
    tavern().eventSource.on(tavern().eventTypes[event], listener);
}

export const isGenerating = () => 'generating' in document.body.dataset;

/** @param {string} name */
export const proxyUrl = (name) => proxies.find((proxy) => proxy.name === name)?.url ?? '';

/** The Chat Completion preset's prompts that are switched on. */
export function presetPrompts() {
    if (tavern().mainApi !== 'openai' || !promptManager) {
        return [];
    }
    return promptManager.getPromptsForCharacter(promptManager.activeCharacter, true).filter((prompt) => prompt?.content);
}

/** @param {unknown} error */
export const reasonOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {string} text */
export function warn(text) {
    toastr.warning(text, NAME, { escapeHtml: true, preventDuplicates: true, timeOut: 10_000 });
}
