// Keeping the panel, and the mark where the tail starts, true to the open chat between sends. Looking spends nothing.

import { askAboutChat } from './chat.js';
import { element } from './dom.js';
import { placeMemory } from './memory.js';
import { drawOn, isOn, show, shown } from './state.js';
import { isGenerating, on, reasonOf, t } from './tavern.js';

let latest = 0;

export async function refresh() {
    const turn = ++latest;
    /** @type {Partial<typeof shown>} */
    let found = { view: null, error: '' };
    try {
        found.view = isOn() ? await askAboutChat('compact', { spend: false }) : null;
    } catch (failure) {
        found = { view: null, error: reasonOf(failure) };
    }
    if (turn === latest) {
        show(found);
    }
}

export function followChat() {
    on('CHAT_CHANGED', () => {
        placeMemory(null);
        show({ view: null, error: '', recalled: null });
        refresh();
    });
    for (const event of ['MESSAGE_UPDATED', 'MESSAGE_DELETED']) {
        on(event, () => {
            if (!isGenerating()) {
                refresh();
            }
        });
    }
    markTail();
}

/** By a style rule, which also holds for messages that are drawn later. */
function markTail() {
    const style = document.head.appendChild(element('style', {}));
    const mark = `
        margin-top: 2em;
        &::before {
            content: "${CSS.escape(t`Messages above are sent as memory`)}";
            position: absolute;
            inset: auto 10px 100%;
            border-bottom: 2px dashed;
            color: var(--SmartThemeQuoteColor);
            font-size: 0.85em;
            text-align: center;
        }`;
    drawOn(['view'], () => {
        const start = shown.view?.tail_start;
        style.textContent = start ? `#chat .mes[mesid="${start}"] { ${mark} }` : '';
    });
}
