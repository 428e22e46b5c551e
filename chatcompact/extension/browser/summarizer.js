// Choosing who writes the notes. Nothing is spent until the player has seen the cost and agreed.

import { askAboutChat } from './chat.js';
import { CURRENT, modelOf, profiles, stillReaches } from './connections.js';
import { attempt, box, button, caution, element, figure, fill, hint, money, section } from './dom.js';
import { fetchNotes } from './notes.js';
import { drawOn, isOn, saveSettings, settings, shown } from './state.js';
import { NAME, on, t, tavern } from './tavern.js';
import { refresh } from './viewing.js';

const OFFLINE = '';

const choice = element('select', { className: 'text_pole chatcompact-summarizer', onchange: () => attempt(choose) });
const instructions = element('textarea', { className: 'text_pole', rows: 4, onchange: () => attempt(drawOffer) });
const offer = box('chatcompact-offer');

export function summarizerSection() {
    const progress = box('chatcompact-progress');
    drawOn(['progress'], () => fill(progress, ...progressOf(shown.progress)));
    instructions.value = settings().summarizer?.instructions ?? '';
    instructions.placeholder = t`Leave this empty for the built-in prompt.`;
    const ownPrompt = element('details', {}, element('summary', {}, t`Your own prompt for notes`), instructions);
    return section(t`Who writes the notes`, choice, offer, progress, ownPrompt);
}

/** List the connections as they are now. */
export function drawChoices() {
    const current = modelOf(CURRENT);
    fill(
        choice,
        new Option(t`Offline (free)`, OFFLINE),
        current && new Option(t`Current connection: ${current.model}`, CURRENT),
        ...profiles().map(({ id, name }) => new Option(t`Profile: ${name}`, id)),
    );
    choice.value = settings().summarizer?.connection ?? OFFLINE;
    return drawOffer();
}

/**
 * Once a chat has first been folded, say that a model would remember it better; and say when notes are paused.
 * @param {() => void} openPanel
 */
export function offerAfterSends(openPanel) {
    /** @param {string} text */
    const tell = (text) => toastr.info(text, NAME, { escapeHtml: true, timeOut: 20_000, onclick: openPanel });
    let wasPaused = false;
    on('MESSAGE_RECEIVED', () => {
        const { summarizer, offered } = settings();
        if (!shown.view?.tail_start) {
            return;
        }
        const paused = Boolean(summarizer && !stillReaches(summarizer));
        if (paused && !wasPaused) {
            tell(pauseNotice());
        }
        wasPaused = paused;
        const candidate = candidateFor(CURRENT);
        if (!summarizer && !offered && candidate) {
            saveSettings({ offered: true });
            costOf(candidate).then((cost) => tell(`${pitch(candidate)} ${cost} ${t`Click here to choose.`}`), console.warn);
        }
    });
}

async function choose() {
    if (choice.value === OFFLINE) {
        saveSettings({ summarizer: null, offered: true });
        await refresh();
    }
    await drawOffer();
}

async function drawOffer() {
    const { summarizer } = settings();
    const chosen = choice.value;
    const candidate = candidateFor(chosen || CURRENT);
    const paused = summarizer && !stillReaches(summarizer) && caution(pauseNotice());
    fill(offer, paused);
    if (!candidate || !isOn() || JSON.stringify(candidate) === JSON.stringify(summarizer)) {
        return;
    }
    const { chatId } = tavern();
    const cost = await costOf(candidate);
    if (choice.value === chosen && tavern().chatId === chatId) {
        const agree = button(t`Use ${candidate.model}`, () => use(candidate));
        fill(offer, paused, hint(summarizer ? cost : `${pitch(candidate)} ${cost}`), agree);
    }
}

/** @param {Summarizer} summarizer */
async function use(summarizer) {
    saveSettings({ summarizer, offered: true });
    await drawChoices();
    await askAboutChat('compact', { spend: true });
    await fetchNotes();
    await refresh();
}

/**
 * @param {string} connection
 * @returns {Summarizer | null}
 */
function candidateFor(connection) {
    const model = modelOf(connection);
    return model && { connection, ...model, instructions: instructions.value.trim() };
}

/** @param {Summarizer} summarizer */
async function costOf(summarizer) {
    const { calls, cost_usd } = await askAboutChat('estimate', { summarizer });
    if (!calls) {
        return t`There is nothing to catch up on in this chat.`;
    }
    const work = calls === 1 ? t`1 call` : t`${figure(calls)} calls`;
    if (cost_usd === null) {
        return t`Catching up on this chat takes ${work}, at a price that is not known.`;
    }
    return t`Catching up on this chat takes ${work}, about ${money(cost_usd)}.`;
}

/** @param {Summarizer} summarizer */
const pitch = ({ model }) => t`Notes by ${model} remember much more than offline notes.`;

const pauseNotice = () => t`New notes are offline for now: the connection no longer reaches ${settings().summarizer?.model}.`;

/** @param {Progress} progress */
function progressOf({ busy, done, total, failure }) {
    return [
        busy && element('progress', { max: total, value: done }),
        busy && hint(t`Writing notes: ${done} of ${total}. You can keep playing.`),
        failure ? caution(t`Some notes could not be written, so offline notes stand in: ${failure}`) : null,
    ];
}
