// Placing memory after the card, just before the history, so that it is never the thing that overflows.
//
// Text Completion keeps whatever is injected there. Chat Completion would drop it first, so there it is injected after
// the main prompt, where SillyTavern sets its room aside, and then moved to a bookmark in the finished prompt.

import { NAME, Position, tavern } from './tavern.js';

export const BEFORE_HISTORY = 9999; // A depth.

const BOOKMARK_KEY = `${NAME}_bookmark`;
const EXPORT_KEY = `script_inject_${NAME}`; // Memory that `chatcompact compact` left in the chat.

const bookmark = `[${tavern().uuidv4()}]`;
let placed = '';

export function followPrompts() {
    tavern().eventSource.makeFirst(tavern().eventTypes.CHAT_COMPLETION_PROMPT_READY, moveToBookmark);
}

/** @param {View | null} view With none, all is as it would be without the extension. */
export function placeMemory(view) {
    const { setExtensionPrompt, mainApi, extensionPrompts, chatMetadata } = tavern();
    placed = view?.memory.trim() ?? '';
    const moves = mainApi === 'openai';
    setExtensionPrompt(NAME, placed, moves ? Position.AFTER_MAIN_PROMPT : Position.IN_CHAT, BEFORE_HISTORY);
    setExtensionPrompt(BOOKMARK_KEY, moves && placed ? bookmark : '', Position.IN_CHAT, BEFORE_HISTORY);

    const exported = chatMetadata.script_injects?.[NAME];
    if (exported && extensionPrompts[EXPORT_KEY]) {
        extensionPrompts[EXPORT_KEY].value = view?.replaces_export ? '' : exported.value;
    }
}

/** @param {{chat: Json[]}} prompt */
function moveToBookmark({ chat }) {
    /** @param {string} text */
    const holding = (text) => chat.find(({ content }) => typeof content === 'string' && content.includes(text));
    const target = holding(bookmark);
    if (!target) {
        return; // The tail overflowed, so memory stays where it is.
    }
    const source = holding(placed);
    if (source) {
        // System messages may have been squashed into one.
        source.content = source.content.replace(`\n${placed}`, '').replace(placed, '');
        if (!source.content) {
            chat.splice(chat.indexOf(source), 1);
        }
    }
    target.content = target.content.replace(bookmark, () => placed);
}
