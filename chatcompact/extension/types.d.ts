// What the extension and server/extension/ say to each other, and the parts of SillyTavern that the extension uses.

type Json = Record<string, any>;

/** A message, as SillyTavern saves it. An interceptor's copies also have an `index`. */
interface Row extends Json {
    mes: string;
    is_system?: boolean;
    index?: number;
}

/** Whom a connection reaches. `url` is empty for a provider's own address. */
interface Model {
    source: string;
    url: string;
    model: string;
}

/** The model that the player agreed to pay for notes. `connection` is "current" or a profile's id. */
interface Summarizer extends Model {
    connection: string;
    instructions: string;
}

interface Settings {
    enabled: boolean;
    offered: boolean;
    summarizer: Summarizer | null;
    budget: number | null;
    keep: number | null;
    trigger_messages: number | null;
    /** What notes have cost since their chat was last saved, by its key. */
    unbooked_usd: Record<string, number | null>;
}

/** Kept in the chat's metadata. All but `off` is worked out in Python. */
interface ChatState {
    off?: boolean;
    room_tokens?: number;
    spent_usd?: number | null;
    record?: SendRecord;
}

interface SendRecord {
    hit_rate: number | null;
    saved_usd: number | null;
    breakers: { kind: 'note' | 'lore' | 'group' | 'card' | 'history' | 'unmarked'; name: string }[];
}

interface Scene {
    first: number;
    /** As they are sent. The first is the heading. */
    lines: string[];
}

interface Chapter {
    number: number;
    first: number;
    last: number;
    message: number;
    text: string;
    corrected: boolean;
}

/** A prompt, with SillyTavern's message numbers. Text for the prompt has its macros disarmed. */
interface View {
    version: string;
    memory: string;
    tail_start: number;
    kept_earlier: number[];
    revived: number[];
    replaces_export: boolean;
    recall: Record<number, string>;
    recalled: string;
    pins: { id: string; text: string }[];
    /** Memory again, in pieces: what stands before the scenes, the scenes, and what stands after. */
    opening: string;
    scenes: Scene[];
    closing: string;
    tokens: number;
    chat_tokens: number;
    budget_tokens: number;
    room_tokens: number;
    notices: string[];
    /** That a larger budget would suit the chat, or nothing. */
    advice: string;
    /** Corrections that are not in memory, since the messages under them have changed. */
    set_aside: { id: string; text: string }[];
}

interface Estimate {
    calls: number;
    cost_usd: number | null;
}

interface Call {
    id: string;
    messages: { role: string; content: string }[];
    max_tokens: number;
    temperature?: number;
    local: boolean;
}

/** Of one reply with notes. `usd` is null if the model has no known price. */
interface Cost {
    chat_key: string;
    usd: number | null;
}

interface Progress {
    busy: boolean;
    done: number;
    total: number;
    failure: string;
}

interface Actions {
    compact: View;
    estimate: Estimate;
    pin: Json;
    unpin: Json;
    chapter: Chapter;
    correct: null;
    revert: null;
    discard: null;
    redo: null;
    calls: Progress & { calls: Call[]; costs: Cost[] };
    answer: null;
    report: SendRecord;
}

interface Context {
    chat: Row[];
    chatId?: string;
    chatMetadata: Json;
    characters: Json[];
    characterId?: string;
    groupId: string | null;
    name1: string;
    name2: string;
    mainApi: string;
    maxContext: number;
    onlineStatus: string;
    extensionSettings: Json;
    extensionPrompts: Record<string, { value: string; position: number; depth: number }>;
    chatCompletionSettings: Json;
    textCompletionSettings: Json;
    powerUserSettings: Json;
    eventTypes: Record<string, string>;
    eventSource: Record<'on' | 'makeFirst', (event: string, listener: (...data: any[]) => unknown) => void>;
    symbols: { ignore: symbol };
    t(strings: readonly string[], ...values: unknown[]): string;
    getRequestHeaders(): Record<string, string>;
    getExtensionManifest(name: string): Json | null;
    getChatCompletionModel(): string;
    getTextGenServer(): string;
    getTokenCountAsync(text: string): Promise<number>;
    isToolCallingSupported(): boolean;
    setExtensionPrompt(key: string, text: string, position: number, depth: number): void;
    extractMessageFromData(reply: Json, api: string): string;
    executeSlashCommandsWithOptions(script: string): Promise<unknown>;
    saveMetadata(): Promise<void>;
    saveSettingsDebounced(): void;
    uuidv4(): string;
    CONNECT_API_MAP: Record<string, { selected: string; source?: string; type?: string }>;
    ChatCompletionService: Json;
    TextCompletionService: Json;
    ConnectionManagerRequestService: Json;
    SlashCommandParser: Json;
    SlashCommand: Json;
    SlashCommandArgument: Json;
    Popup: new (content: Element, type: number, value: string, options: Json) => { show(): Promise<number | null> };
    POPUP_TYPE: Record<string, number>;
}

declare const SillyTavern: { getContext(): Context };
declare const toastr: Record<'info' | 'success' | 'warning', (text: string, title: string, options?: Json) => void>;

declare module '*/openai.js' {
    export const proxies: { name: string; url: string }[];
    export const promptManager: { getPromptsForCharacter(character: unknown, enabled: true): Json[]; activeCharacter: unknown } | null;
}
declare module '*/script.js' {
    export function getMaxPromptTokens(): number;
}
