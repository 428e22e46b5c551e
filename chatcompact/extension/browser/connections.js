// The player's own connections: whom each one reaches, and how to make a call through it. Keys stay in SillyTavern.

import { proxyUrl, tavern } from './tavern.js';

export const CURRENT = 'current';

const TAKE_A_PROXY = ['openai', 'claude', 'makersuite', 'vertexai', 'deepseek', 'mistralai', 'xai', 'zai', 'moonshot'];

/** @type {Record<string, string>} In SillyTavern's words, the least thinking that each source allows. */
const LEAST_THINKING = { claude: 'auto', makersuite: 'min', vertexai: 'min' };

/** What a preset for role-play may have that would spoil notes, or cost extra. */
const PLAIN_PRESET = {
    frequency_penalty: 0,
    presence_penalty: 0,
    repetition_penalty: 1,
    top_p: 1,
    show_thoughts: false,
    enable_web_search: false,
    request_images: false,
};

/** @returns {Json[]} */
export function profiles() {
    const { extensionSettings, ConnectionManagerRequestService: service } = tavern();
    return extensionSettings.disabledExtensions.includes('connection-manager') ? [] : service.getSupportedProfiles();
}

/** @returns {Model} */
export function currentModel() {
    const { mainApi, onlineStatus, chatCompletionSettings: chat, textCompletionSettings: text, ...context } = tavern();
    if (mainApi === 'openai') {
        const source = chat.chat_completion_source;
        return { source, url: urlOf(source, chat.custom_url, chat.reverse_proxy), model: context.getChatCompletionModel() ?? '' };
    }
    if (mainApi === 'textgenerationwebui') {
        return { source: text.type, url: context.getTextGenServer(), model: text[`${text.type}_model`] || onlineStatus };
    }
    return { source: '', url: '', model: '' };
}

/**
 * @param {string} connection
 * @returns {Model | null} None if it is gone, or is of a kind that cannot be asked for notes.
 */
export function modelOf(connection) {
    if (connection === CURRENT) {
        return currentModel().source && tavern().onlineStatus !== 'no_connection' ? currentModel() : null;
    }
    const profile = profiles().find(({ id }) => id === connection);
    if (!profile) {
        return null;
    }
    const { source, type = '' } = tavern().CONNECT_API_MAP[profile.api];
    const url = source ? urlOf(source, profile['api-url'], proxyUrl(profile.proxy)) : profile['api-url'];
    return { source: source ?? type, url: url ?? '', model: profile.model ?? '' };
}

/**
 * Whether a connection still reaches the model that the player agreed to pay for.
 * @param {Summarizer} agreed
 */
export function stillReaches(agreed) {
    const now = modelOf(agreed.connection);
    return now?.source === agreed.source && now.url === agreed.url && now.model === agreed.model;
}

/**
 * @param {Summarizer} summarizer
 * @param {Call} call
 * @param {AbortSignal} signal
 * @returns {Promise<{reply: Json, text: string}>}
 */
export async function complete({ connection, source, model }, { messages, max_tokens, temperature }, signal) {
    const context = tavern();
    const profile = profiles().find(({ id }) => id === connection);
    const api = profile ? context.CONNECT_API_MAP[profile.api].selected : context.mainApi;
    const wishes = api === 'openai' ? chatWishes(source, max_tokens, temperature) : textWishes(max_tokens, temperature);
    let reply;
    if (profile) {
        const options = { includePreset: false, extractData: false, signal };
        reply = await context.ConnectionManagerRequestService.sendRequest(connection, messages, max_tokens, options, wishes);
    } else if (api === 'openai') {
        const service = context.ChatCompletionService;
        const request = await service.presetToGeneratePayload({ ...PLAIN_PRESET }, {}, { model, messages, ...wishes });
        reply = await service.sendRequest(request, false, signal);
    } else {
        const { enabled, preset } = context.powerUserSettings.instruct;
        const request = { prompt: messages, model, api_type: source, ...wishes };
        reply = await context.TextCompletionService.processRequest(request, { instructName: enabled && preset }, false, signal);
    }
    return { reply, text: context.extractMessageFromData(reply, api) };
}

/** @type {(source: string, customUrl: string, proxy: string) => string} */
function urlOf(source, customUrl, proxy) {
    if (source === 'custom') {
        return customUrl;
    }
    return TAKE_A_PROXY.includes(source) ? proxy : '';
}

/** @type {(source: string, limit: number, temperature?: number) => Json} */
function chatWishes(source, limit, temperature) {
    const wishes = { stream: false, stop: undefined, reasoning_effort: LEAST_THINKING[source] };
    if (source === 'openai' || source === 'azure_openai') {
        return { ...wishes, max_tokens: undefined, max_completion_tokens: limit, temperature: undefined };
    }
    return { ...wishes, max_tokens: limit, temperature };
}

/** @type {(limit: number, temperature?: number) => Json} Each kind of server reads its own name for the limits. */
function textWishes(limit, temperature) {
    const size = tavern().maxContext;
    return { temperature, max_tokens: limit, n_predict: limit, num_predict: limit, num_ctx: size, truncation_length: size };
}
