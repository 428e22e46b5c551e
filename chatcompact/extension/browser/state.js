// What is saved (the settings, and a little in each chat), and what the panel shows now.

import { NAME, tavern } from './tavern.js';

const CHAT_KEY = `${NAME}_panel`; // NAME itself holds what the command line reads and writes.

/** @type {Settings} */
const DEFAULTS = { enabled: true, offered: false, summarizer: null, budget: null, keep: null, trigger_messages: null, unbooked_usd: {} };

/** @type {Progress} */
export const NO_PROGRESS = { busy: false, done: 0, total: 0, failure: '' };

export const shown = {
    /** @type {View | null} */
    view: null,
    error: '',
    /** @type {string | null} In the last send. A later view lacks it if the reply brought a fold. */
    recalled: null,
    progress: NO_PROGRESS,
};

/** @type {{keys: string[], draw: () => void}[]} */
const drawers = [];

/** @returns {Readonly<Settings>} */
export const settings = () => ({ ...DEFAULTS, ...tavern().extensionSettings[NAME] });

/** @param {Partial<Settings>} changes */
export function saveSettings(changes) {
    tavern().extensionSettings[NAME] = { ...settings(), ...changes };
    tavern().saveSettingsDebounced();
}

/** @returns {ChatState} The open chat's. Changes are saved with the chat. */
export const chatState = () => (tavern().chatMetadata[CHAT_KEY] ??= {});

export const isOffHere = () => Boolean(tavern().chatMetadata[CHAT_KEY]?.off);

export const isOn = () => settings().enabled && Boolean(tavern().chatId) && !isOffHere();

/** @param {Partial<typeof shown>} changes */
export function show(changes) {
    Object.assign(shown, changes);
    drawers.filter(({ keys }) => keys.some((key) => key in changes)).forEach(({ draw }) => draw());
}

/**
 * Draw now, and whenever one of these is shown anew.
 * @param {(keyof typeof shown)[]} keys
 * @param {() => void} draw
 */
export function drawOn(keys, draw) {
    drawers.push({ keys, draw });
    draw();
}
