import js from '@eslint/js';
import globals from 'globals';

export default [
  { ignores: ['**/target/', '**/node_modules/', '**/.venv/', '**/.conda/', '**/.debian/'] },
  js.configs.recommended,
  // Tests and benchmarks also hold functions that run in a page.
  { ignores: ['proxy/'], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
  { files: ['proxy/**/*.js'], languageOptions: { sourceType: 'script', globals: globals.browser } },
  { files: ['proxy/src/server/console/**/*.js'], languageOptions: { sourceType: 'module' } },
];
