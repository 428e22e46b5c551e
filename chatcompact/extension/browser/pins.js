// Pins: from the panel, from /pin, and from a button on each message. They live in the chat's metadata.

import { askAboutChat } from './chat.js';
import { box, button, dialog, element, fill, hint, section } from './dom.js';
import { drawOn, shown } from './state.js';
import { NAME, t, tavern } from './tavern.js';
import { refresh } from './viewing.js';

export function pinsSection() {
    const list = box('chatcompact-pins');
    const input = element('input', { className: 'text_pole', placeholder: t`A fact that must never be forgotten` });
    const add = button(t`Pin`, async () => {
        await pin(input.value);
        input.value = '';
    });
    input.onkeydown = (event) => {
        if (event.key === 'Enter' && !event.isComposing) {
            add.click();
        }
    };
    drawOn(['view'], () => fill(list, ...(shown.view?.pins ?? []).map(pinRow)));
    return section(t`Pins`, list, box('chatcompact-row', input, add));
}

export function addPinCommand() {
    const { SlashCommandParser, SlashCommand, SlashCommandArgument } = tavern();
    SlashCommandParser.addCommandObject(
        SlashCommand.fromProps({
            name: 'pin',
            helpString: t`Keep a fact in this chat's memory, word for word.`,
            unnamedArgumentList: [SlashCommandArgument.fromProps({ description: t`the fact`, isRequired: true })],
            callback: async (/** @type {unknown} */ _named, /** @type {unknown} */ text) => {
                await pin(String(text));
                toastr.success(t`Pinned.`, NAME);
                return '';
            },
        }),
    );
}

export function addPinButtons() {
    for (const buttons of document.querySelectorAll('.extraMesButtons')) {
        const className = 'mes_button chatcompact-pin fa-solid fa-thumbtack';
        buttons.prepend(element('div', { className, title: t`Pin to memory` }));
    }
    document.querySelector('#chat')?.addEventListener('click', ({ target }) => {
        if (target instanceof Element && target.matches('.chatcompact-pin')) {
            pinFromMessage(tavern().chat[Number(target.closest('.mes')?.getAttribute('mesid'))]);
        }
    });
}

/** @param {Row} row */
function pinFromMessage(row) {
    const text = element('textarea', { className: 'text_pole', rows: 8, value: `${row.name}: ${row.mes}` });
    const advice = hint(t`A pin is sent with every message, so cut it down to what matters.`);
    const content = box('chatcompact-dialog', element('h3', {}, t`Pin to memory`), text, advice);
    return dialog(content, { okButton: t`Pin`, cancelButton: t`Cancel` }, () => pin(text.value));
}

/** @param {View['pins'][number]} pinned */
function pinRow({ id, text }) {
    const remove = button('', () => changePins('unpin', { id }), 'menu_button fa-solid fa-xmark');
    remove.title = t`Remove this pin`;
    return box('chatcompact-row', element('span', {}, text), remove);
}

/** @param {string} text */
const pin = (text) => changePins('pin', { text });

/**
 * @param {'pin' | 'unpin'} action
 * @param {Json} details
 */
async function changePins(action, details) {
    const { chatId, chatMetadata, saveMetadata } = tavern();
    if (!chatId) {
        throw new Error(t`Open a chat first.`);
    }
    const carried = await askAboutChat(action, details);
    chatMetadata[NAME] = { ...chatMetadata[NAME], carried };
    await saveMetadata();
    await refresh();
}
