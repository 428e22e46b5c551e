// Making the calls that Python wants made, in the background, and only to the model that the player agreed to.

import { complete, currentModel, stillReaches } from './connections.js';
import { ask } from './python.js';
import { holdCosts } from './spending.js';
import { NO_PROGRESS, isOn, settings, show, shown } from './state.js';
import { isGenerating, on, reasonOf, t, tavern, translated, warn } from './tavern.js';

const PAUSE_MS = 300;

/** @type {Set<string>} The calls that this page has taken on. Python gives up on any that it stops hearing of. */
const inHand = new Set();
/** @type {Set<AbortController>} Calls that occupy the player's own machine, which a send must not queue behind. */
const yielding = new Set();
/** @type {Promise<void> | null} */
let fetching = null;

export function followGenerations() {
    on('GENERATION_STARTED', (_type, _options, /** @type {boolean} */ dryRun) => {
        if (!dryRun) {
            yielding.forEach((call) => call.abort());
        }
    });
}

/** Resolves when Python has no more calls to make. */
export function fetchNotes() {
    fetching ??= collectCalls()
        .catch((failure) => show({ progress: { ...NO_PROGRESS, failure: reasonOf(failure) } }))
        .finally(() => (fetching = null));
    return fetching;
}

/** The summariser, if it may be called now. */
export function allowedSummarizer() {
    const { summarizer } = settings();
    return summarizer && isOn() && stillReaches(summarizer) ? summarizer : null;
}

async function collectCalls() {
    const knownFailure = shown.progress.failure;
    for (let summarizer = allowedSummarizer(); summarizer; summarizer = allowedSummarizer()) {
        const { calls, costs, ...progress } = await ask('calls', { summarizer, in_hand: [...inHand] });
        holdCosts(costs);
        show({ progress: { ...progress, failure: translated(progress.failure) } });
        calls.forEach((call) => answer(summarizer, call).catch(console.warn));
        if (!progress.busy) {
            const { failure } = shown.progress;
            if (failure && failure !== knownFailure) {
                warn(t`Some notes could not be written, so offline notes stand in: ${failure}`);
            }
            return;
        }
    }
    show({ progress: NO_PROGRESS });
}

/**
 * @param {Summarizer} summarizer
 * @param {Call} call
 */
async function answer(summarizer, call) {
    inHand.add(call.id);
    try {
        const outcome = await outcomeOf(summarizer, call);
        if (outcome) {
            await ask('answer', { summarizer, id: call.id, ...outcome });
        }
    } finally {
        inHand.delete(call.id);
    }
}

/**
 * @param {Summarizer} summarizer
 * @param {Call} call
 * @returns {Promise<Json | null>} None if the player has withdrawn meanwhile.
 */
async function outcomeOf(summarizer, call) {
    do {
        await new Promise((resolve) => setTimeout(resolve, isGenerating() ? PAUSE_MS : 0));
    } while (isGenerating());
    if (JSON.stringify(allowedSummarizer()) !== JSON.stringify(summarizer)) {
        return null;
    }
    const controller = new AbortController();
    if (call.local && summarizer.url === currentModel().url && tavern().mainApi !== 'openai') {
        yielding.add(controller);
    }
    try {
        return await complete(summarizer, call, controller.signal);
    } catch (failure) {
        const cause = failure instanceof Error && failure.cause ? failure.cause : failure;
        return controller.signal.aborted ? await outcomeOf(summarizer, call) : { error: reasonOf(cause) };
    } finally {
        yielding.delete(controller);
    }
}
