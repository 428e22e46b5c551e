// One Python process, started when it is needed and again if it dies or hangs.
// It speaks JSON lines on its stdin and stdout and opens no port, so nothing but this plugin can reach it.

import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';

/** @typedef {{result?: unknown, error?: string}} Reply */

const HUNG_AFTER_MS = 60_000;

export class Python {
    #command;
    #lastId = 0;
    /** @type {import('node:child_process').ChildProcessWithoutNullStreams | undefined} */
    #child;
    /** @type {Map<number, (reply: Reply) => void>} */
    #waiting = new Map();
    /** @type {NodeJS.Timeout | undefined} */
    #watchdog;

    /** @param {string[]} command */
    constructor(command) {
        this.#command = command;
    }

    /**
     * Never rejects: SillyTavern would take that for a reason to shut down.
     * @param {string} action
     * @param {unknown} body
     * @returns {Promise<Reply>}
     */
    async ask(action, body) {
        try {
            const id = ++this.#lastId;
            this.#child ??= this.#start();
            this.#child.stdin.write(`${JSON.stringify({ id, action, body })}\n`);
            if (this.#waiting.size === 0) {
                this.#watch();
            }
            return await new Promise((resolve) => this.#waiting.set(id, resolve));
        } catch (error) {
            return { error: String(error) };
        }
    }

    stop(reason = 'the Python side was stopped') {
        this.#child?.kill('SIGKILL'); // It has nothing to save: each note is stored as it arrives.
        this.#child = undefined;
        clearTimeout(this.#watchdog);
        this.#waiting.forEach((resolve) => resolve({ error: reason }));
        this.#waiting.clear();
    }

    #start() {
        const [program, ...args] = this.#command;
        const child = spawn(program, args, { windowsHide: true });
        let lastWords = '';
        /** @param {string} reason */
        const ended = (reason) => this.#child === child && this.stop(reason);

        createInterface(child.stdout).on('line', (line) => this.#hear(line));
        createInterface(child.stderr).on('line', (line) => {
            lastWords = line;
            console.warn(`chatcompact: ${line}`);
        });
        child.stdin.on('error', () => {}); // A broken pipe is reported by "close".
        child.on('error', () => ended(`cannot start ${program}; run "chatcompact install" again`));
        child.on('close', (code) => ended(code && lastWords ? lastWords : 'the Python side stopped'));
        return child;
    }

    /** @param {string} line */
    #hear(line) {
        try {
            const { id, ...reply } = JSON.parse(line);
            this.#waiting.get(id)?.(reply);
            this.#waiting.delete(id);
            this.#watch();
        } catch {
            console.warn('chatcompact: the Python side wrote a line that is not a reply');
        }
    }

    #watch() {
        clearTimeout(this.#watchdog);
        const check = () => this.#waiting.size > 0 && this.stop('the Python side stopped answering');
        this.#watchdog = setTimeout(check, HUNG_AFTER_MS);
    }
}
