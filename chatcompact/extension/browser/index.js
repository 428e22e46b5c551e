// chatcompact inside SillyTavern. These files carry the chat to Python and its answer back; they decide nothing.

import { followLore } from './chat.js';
import { intercept } from './interceptor.js';
import { followPrompts } from './memory.js';
import { followGenerations } from './notes.js';
import { addPanel, openPanel } from './panel.js';
import { addPinButtons, addPinCommand } from './pins.js';
import { followSaves } from './spending.js';
import { offerAfterSends } from './summarizer.js';
import { followChat } from './viewing.js';
import { followSends } from './watching.js';

/** Called by SillyTavern, as manifest.json asks. */
export function activate() {
    Object.assign(globalThis, { chatcompactIntercept: intercept });
    followLore();
    followPrompts();
    followSends();
    followGenerations();
    followChat();
    followSaves();
    addPanel();
    addPinCommand();
    addPinButtons();
    offerAfterSends(openPanel);
}
