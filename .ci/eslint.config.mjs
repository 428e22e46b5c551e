// Names that are not defined are left to tsc, which knows the browser's and SillyTavern's.

import js from './tools/node_modules/@eslint/js/src/index.js';

export default [
    js.configs.recommended,
    {
        rules: {
            'no-undef': 'off',
            'no-unused-vars': ['error', { argsIgnorePattern: '^_' }],
            'no-restricted-properties': ['error', { property: 'innerHTML' }, { property: 'insertAdjacentHTML' }],
            'no-shadow': 'error',
            'no-var': 'error',
            'prefer-const': 'error',
            curly: 'error',
            eqeqeq: 'error',
        },
    },
];
