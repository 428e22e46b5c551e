// What notes have cost each chat. SillyTavern can save only the open chat, and notes arrive after it has done so.
// So a cost waits in the settings until its own chat next gets a reply, and is saved with that.

import { chatState, saveSettings, settings } from './state.js';
import { on, tavern } from './tavern.js';

/** @returns {string} The open chat's. It outlasts a new name, and a branch gets its own. */
export const chatKey = () => tavern().chatMetadata.integrity ?? tavern().chatId;

/** @param {Cost[]} costs */
export function holdCosts(costs) {
    for (const { chat_key, usd } of costs) {
        const { unbooked_usd } = settings();
        saveSettings({ unbooked_usd: { ...unbooked_usd, [chat_key]: sum(unbooked_usd[chat_key], usd) } });
    }
}

/** SillyTavern saves a chat after each reply. */
export function followSaves() {
    on('MESSAGE_RECEIVED', () => {
        const { [chatKey()]: own, ...others } = settings().unbooked_usd;
        if (own !== undefined) {
            chatState().spent_usd = spentUsd();
            saveSettings({ unbooked_usd: others });
        }
    });
}

/** On the open chat's notes. Null if a price is not known. */
export const spentUsd = () => sum(chatState().spent_usd, settings().unbooked_usd[chatKey()]);

/** @type {(one?: number | null, other?: number | null) => number | null} */
const sum = (one = 0, other = 0) => (one === null || other === null ? null : one + other);
