// Building the panel's elements. Strings only ever become text, so nothing in a chat can become markup.

import { reasonOf, tavern, warn } from './tavern.js';

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * element('p', { className: 'hint' }, 'Some text')
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties, ...children) {
    const made = document.createElement(tag);
    Object.assign(made, properties);
    fill(made, ...children);
    return made;
}

/**
 * @param {Element} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
    parent.replaceChildren(...children.filter((child) => typeof child === 'string' || child instanceof Node));
}

/** @type {(className: string, ...children: Child[]) => HTMLDivElement} */
export const box = (className, ...children) => element('div', { className }, ...children);

/** @type {(title: string, ...children: Child[]) => HTMLElement} */
export const section = (title, ...children) => element('section', {}, element('h4', {}, title), ...children);

/** @type {(...children: Child[]) => HTMLElement} */
export const hint = (...children) => box('chatcompact-hint', ...children);

/** @type {(...children: Child[]) => HTMLElement} */
export const caution = (...children) => box('chatcompact-caution', ...children);

/** @type {(label: string, action: () => unknown, className?: string) => HTMLButtonElement} */
export function button(label, action, className = 'menu_button') {
    return element('button', { type: 'button', className, onclick: () => attempt(action) }, label);
}

/**
 * Do what the player asked for, or tell them why not.
 * @param {() => unknown} action
 */
export async function attempt(action) {
    try {
        await action();
    } catch (failure) {
        warn(reasonOf(failure));
    }
}

/**
 * A dialog around text that the player has typed, which stays open until `save` has worked.
 * @param {Element} content
 * @param {Json} options SillyTavern's, such as okButton.
 * @param {(choice: number) => Promise<unknown>} save Given the button's number.
 */
export function dialog(content, options, save) {
    const { Popup, POPUP_TYPE } = tavern();
    /** @param {{result: number | null}} popup */
    async function onClosing({ result }) {
        let closes = !result;
        if (result) {
            await attempt(async () => {
                await save(result);
                closes = true;
            });
        }
        return closes;
    }
    return new Popup(content, POPUP_TYPE.CONFIRM, '', { ...options, onClosing }).show();
}

/** @param {number} number */
export const figure = (number) => number.toLocaleString('en');

/** @param {number} usd */
export function money(usd) {
    const digits = Math.abs(usd) < 1 ? { maximumSignificantDigits: 2 } : {};
    return usd.toLocaleString('en', { style: 'currency', currency: 'USD', ...digits });
}
