// The drawer under Extensions: its switches and limits, around the sections that other files draw.

import { box, caution, element, figure, fill, hint } from './dom.js';
import { figuresSection } from './figures.js';
import { pinsSection } from './pins.js';
import { memorySection, recalledSection } from './scenes.js';
import { chatState, drawOn, isOffHere, saveSettings, settings, shown } from './state.js';
import { drawChoices, summarizerSection } from './summarizer.js';
import { NAME, on, t, tavern } from './tavern.js';
import { refresh } from './viewing.js';

const LEAST_BUDGET_TOKENS = 512;

const icon = box('inline-drawer-icon fa-solid fa-circle-chevron-down down');
const header = box('inline-drawer-toggle inline-drawer-header', element('b', {}, NAME), icon);

export function addPanel() {
    const ofChat = box('', pinsSection(), memorySection(), recalledSection());
    drawOn(['view'], () => (ofChat.hidden = !shown.view));
    const content = box('inline-drawer-content', switches(), status(), figuresSection(), summarizerSection(), ofChat, limits());
    const panel = element('div', { id: NAME, className: 'inline-drawer' }, header, content);
    document.querySelector('#extensions_settings2')?.append(panel);

    // Hiding a message, or changing the preset or the connection, sends no event; so look again on coming into view.
    new ResizeObserver(whenRevealed(redraw)).observe(content);
    on('CHAT_CHANGED', () => {
        if (content.offsetWidth) {
            drawChoices().catch(console.warn); // The cost of catching up was that of the chat before.
        }
    });
}

export function openPanel() {
    document.querySelector('#rm_extensions_block.closedDrawer')?.parentElement?.querySelector('div')?.click();
    if (icon.classList.contains('down')) {
        header.click();
    }
    header.scrollIntoView();
}

async function redraw() {
    await refresh();
    await drawChoices().catch(console.warn); // The status line already says why.
}

/**
 * @param {() => unknown} action
 * @returns {ResizeObserverCallback}
 */
function whenRevealed(action) {
    let wasVisible = false;
    return ([{ contentRect }]) => {
        if (contentRect.width && !wasVisible) {
            action();
        }
        wasVisible = contentRect.width > 0;
    };
}

function switches() {
    const everywhere = element('input', { type: 'checkbox' });
    const here = element('input', { type: 'checkbox' });
    everywhere.onchange = () => {
        saveSettings({ enabled: everywhere.checked });
        redraw();
    };
    here.onchange = () => {
        chatState().off = !here.checked;
        tavern().saveMetadata();
        redraw();
    };
    drawOn(['view'], () => {
        everywhere.checked = settings().enabled;
        here.checked = !isOffHere();
        here.disabled = !settings().enabled || !tavern().chatId;
    });
    return box(
        'chatcompact-switches',
        element('label', { className: 'checkbox_label' }, everywhere, t`Use chatcompact`),
        element('label', { className: 'checkbox_label' }, here, t`In this chat`),
    );
}

function status() {
    const line = box('chatcompact-status');
    drawOn(['view', 'error'], () => {
        const { view, error } = shown;
        const outdated = view && view.version !== tavern().getExtensionManifest(NAME)?.version;
        fill(
            line,
            error && caution(t`Not compacting: ${error}`),
            outdated && caution(t`chatcompact has been updated. Run "chatcompact install" again, then restart SillyTavern.`),
        );
    });
    return line;
}

function limits() {
    const budget = numberInput('budget', LEAST_BUDGET_TOKENS);
    drawOn(['view'], () => (budget.placeholder = shown.view ? figure(shown.view.budget_tokens) : t`automatic`));
    return element(
        'details',
        { className: 'chatcompact-limits' },
        element('summary', {}, t`Limits`),
        hint(t`Leave these empty to follow your context size.`),
        element('label', {}, t`Most tokens for memory and messages`, budget),
        element('label', {}, t`Newest messages kept word for word`, numberInput('keep')),
        element('label', {}, t`Fold when more messages than this are sent`, numberInput('trigger_messages')),
    );
}

/** @param {'budget' | 'keep' | 'trigger_messages'} name */
function numberInput(name, least = 1) {
    const value = String(settings()[name] ?? '');
    const input = element('input', { type: 'number', min: String(least), className: 'text_pole', name, value, placeholder: t`automatic` });
    input.onchange = () => {
        const limit = input.valueAsNumber > 0 ? Math.max(least, Math.round(input.valueAsNumber)) : null;
        input.value = String(limit ?? '');
        saveSettings({ [name]: limit });
        redraw();
    };
    return input;
}
