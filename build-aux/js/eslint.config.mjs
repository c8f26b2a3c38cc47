import js from '@eslint/js';
import globals from 'globals';

export default [
	js.configs.recommended,
	{
		languageOptions: { globals: { ...globals.browser, ...globals.node } },
		rules: { eqeqeq: 'error', 'no-var': 'error', 'prefer-const': 'error' },
	},
	{
		// The page's scripts share one scope, in which tsc finds the undefined names.
		files: ['libpp/**/*.js'],
		languageOptions: { sourceType: 'script' },
		rules: {
			'no-undef': 'off',
			'no-unused-vars': ['error', { vars: 'local' }],
			'no-eval': 'error',
			'max-lines': ['error', 600],
			'max-lines-per-function': ['error', 60],
		},
	},
];
