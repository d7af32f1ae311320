'use strict';
const js = require('@eslint/js');
const globals = require('globals');

module.exports = [
  // The fault programs are inputs: they misbehave on purpose, and their line numbers are asserted.
  { ignores: ['build*/', 'tests/faults/'] },
  js.configs.recommended,
  { rules: { eqeqeq: ['error', 'always', { null: 'ignore' }], 'prefer-const': 'error', 'no-var': 'error' } },
  { ignores: ['dashboards/web/**'], languageOptions: { globals: globals.node } },
  { files: ['dashboards/web/**', 'tests/e2e/dashboard*'], languageOptions: { globals: globals.browser } },
];
