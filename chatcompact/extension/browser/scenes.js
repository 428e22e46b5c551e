// The panel's memory, as it is sent, and the dialog in which a chapter's notes are corrected, redone or reverted.

import { askAboutChat } from './chat.js';
import { box, button, caution, dialog, element, fill, hint, section } from './dom.js';
import { allowedSummarizer, fetchNotes } from './notes.js';
import { drawOn, shown } from './state.js';
import { t, tavern } from './tavern.js';
import { refresh } from './viewing.js';

/** The dialog's buttons. SillyTavern numbers its own OK as 1. */
const Choice = { SAVE: 1, REDO: 2, REVERT: 3, JUMP: 4 };

export function memorySection() {
    const memory = box('');
    /** @type {string | undefined} */
    let drawn;
    drawOn(['view'], () => {
        const { view } = shown;
        if (view && view.memory !== drawn) { // Most sends leave it as it was, and should not wait for it to be drawn.
            drawn = view.memory;
            fill(memory, ...memoryOf(view));
        }
    });
    const setAside = box('');
    drawOn(['view'], () => fill(setAside, ...(shown.view?.set_aside ?? []).map(setAsideBox)));
    return section(t`Memory`, setAside, memory);
}

/** @param {View['set_aside'][number]} correction */
function setAsideBox({ id, text }) {
    return caution(
        hint(t`You changed a message under this correction, so it is no longer in memory.`),
        box('chatcompact-scene', text),
        button(t`Discard`, () => askAboutChat('discard', { id }).then(refresh)),
    );
}

export function recalledSection() {
    const recalled = box('');
    drawOn(['view'], () => {
        const text = shown.recalled ?? shown.view?.recalled;
        fill(recalled, text ? box('chatcompact-recalled', text) : hint(t`Nothing.`));
    });
    return section(t`Recalled for your last message`, recalled);
}

/** @param {View} view */
function memoryOf({ opening, scenes, closing }) {
    if (!opening) {
        return [hint(t`None yet: the whole chat still fits.`)];
    }
    const advice = scenes.length > 0 && hint(t`Click a note to correct it, or a heading to go to its messages.`);
    const pieces = [box('chatcompact-scene', opening), ...scenes.map(sceneBox), closing && box('chatcompact-scene', closing)];
    return [advice, box('chatcompact-memory', ...pieces)];
}

/** @param {Scene} scene */
function sceneBox({ first, lines: [heading, ...notes] }) {
    return box(
        'chatcompact-scene',
        button(heading, () => jumpTo(first), 'chatcompact-heading'),
        ...notes.map((line) => button(line, () => edit(first, line), 'chatcompact-note')),
    );
}

/** @param {number} number */
function jumpTo(number) {
    document.querySelector('#rm_extensions_block.openDrawer')?.parentElement?.querySelector('div')?.click(); // It covers the chat.
    return tavern().executeSlashCommandsWithOptions(`/chat-jump ${number}`);
}

/**
 * @param {number} scene The number of its first message.
 * @param {string} line
 */
async function edit(scene, line) {
    const chapter = await askAboutChat('chapter', { scene, line });
    const text = element('textarea', { className: 'text_pole', rows: 14, value: chapter.text });
    const content = box(
        'chatcompact-dialog',
        element('h3', {}, t`Notes on messages ${chapter.first} to ${chapter.last}`),
        text,
        hint(t`What you save here is kept word for word, in place of these notes.`),
    );
    const customButtons = [
        allowedSummarizer() && { text: t`Redo`, result: Choice.REDO, appendAtEnd: true },
        chapter.corrected && { text: t`Revert`, result: Choice.REVERT, appendAtEnd: true },
        { text: t`Go to message`, result: Choice.JUMP, appendAtEnd: true },
    ].filter(Boolean);

    /** @param {number} choice */
    async function save(choice) {
        const request = { chapter: chapter.number };
        if (choice === Choice.SAVE && text.value !== chapter.text) {
            await askAboutChat('correct', { ...request, text: text.value });
        } else if (choice === Choice.REVERT) {
            await askAboutChat('revert', request);
        } else if (choice === Choice.REDO) {
            await askAboutChat('redo', request);
            fetchNotes().then(refresh);
        }
    }

    function onOpen() {
        const start = Math.max(0, chapter.text.indexOf(line));
        text.setSelectionRange(start, start);
        text.focus();
    }

    const choice = await dialog(content, { okButton: t`Save`, cancelButton: t`Cancel`, customButtons, onOpen }, save);
    await (choice === Choice.JUMP ? jumpTo(chapter.message) : refresh());
}
