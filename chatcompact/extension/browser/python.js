// Asking the Python side, by way of the server plugin.

import { NAME, t, tavern, translated } from './tavern.js';

/**
 * @template {keyof Actions} Action
 * @param {Action} action
 * @param {Json} body
 * @param {AbortSignal} [signal]
 * @returns {Promise<Actions[Action]>} Rejects with a reason that the player can read.
 */
export async function ask(action, body, signal) {
    const request = { method: 'POST', headers: tavern().getRequestHeaders(), body: JSON.stringify(body), signal };
    const response = await fetch(`/api/plugins/${NAME}/${action}`, request);
    if (response.status === 404) {
        throw new Error(t`its server plugin is not running; restart SillyTavern, with server plugins switched on`);
    }
    if (!response.ok) {
        throw new Error(`HTTP ${response.status}`);
    }
    const { result, error } = await response.json();
    if (error) {
        throw new Error(translated(error));
    }
    return result;
}
