// SillyTavern's server plugin: passes each request from a logged-in page to that user's own Python process.

import { readFileSync } from 'node:fs';
import path from 'node:path';

import { Python } from './python.mjs';

/**
 * The little that is used of Express.
 * @typedef {{profile: {handle: string}, directories: {root: string}}} User
 * @typedef {{params: {action: string}, body: unknown, user: User}} Request
 * @typedef {{json(body: unknown): void}} Response
 * @typedef {{post(route: string, handler: (request: Request, response: Response) => void): void}} Router
 */

export const info = { id: 'chatcompact', name: 'chatcompact', description: 'Runs chatcompact for its extension.' };

const DEFAULT_USER = 'default-user';

/** @type {string[]} */
const command = JSON.parse(readFileSync(new URL('installed.json', import.meta.url), 'utf8')).command;

/** @type {Map<string, Python>} */
const pythons = new Map();

/** @param {Router} router */
export function init(router) {
    router.post('/:action', async (request, response) => {
        response.json(await pythonOf(request.user).ask(request.params.action, request.body));
    });
}

export function exit() {
    pythons.forEach((python) => python.stop());
}

/**
 * The default user shares the command line's cache. Another's lies in their own data folder, and goes when they do.
 * @param {User} user
 */
function pythonOf({ profile, directories }) {
    let python = pythons.get(profile.handle);
    if (!python) {
        const ownCache = ['--cache', path.resolve(directories.root, 'chatcompact')];
        python = new Python(profile.handle === DEFAULT_USER ? command : [...command, ...ownCache]);
        pythons.set(profile.handle, python);
    }
    return python;
}
