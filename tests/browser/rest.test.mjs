// A chosen span against the rest of the time.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { colourAt, count, drag, keys, open, press, row, session, text, visit } from './driver.mjs';

session('spike', [0, 1, 2, 3].map(slot => `window ${1700000000 + 10 * slot} 10\n1000 main serve\n` +
	(slot === 2 ? '5000 main rehash' : '600 main tidy')).join('\n'));

test('a span is compared with the rest by rate', async () => {
	await open('spike');
	assert.equal(await count('#against-rest[hidden]'), 1);
	await drag(0.6, 0.65);
	await press('Compare with the rest');
	assert.match(await text('#timeline-status'), /0\.16 CPUs → 0\.60 CPUs \(\+275\.0%\)$/);
	assert.match(await row('rehash'), /^0\.50 CPUs\|\+0\.50 CPUs\*\|.*\[new\] rehash/);
	assert.match(await row('tidy'), /−0\.0600 CPUs\*.*\[gone\] tidy/);
	assert.doesNotMatch(await row('serve'), /\*/);
	assert.equal(await text('#detail-head h2'), 'rehash');

	const grown = await colourAt(3, 0.3);

	assert.ok(grown.red > grown.blue + 50 && grown.red > grown.green + 50);
});

test('the comparison follows the span, and ends with it', async () => {
	await visit('spike.html', '#from=2&to=2&againstRest=true');
	await drag(0.1, 0.15);
	assert.match(await row('rehash'), /−0\.17 CPUs\*.*\[gone\] rehash/);
	await keys('Escape');
	assert.equal(await row('rehash'), '46.30%|46.30%|rehash|app');
	await drag(0.6, 0.65);
	assert.equal(await row('rehash'), '83.33%|83.33%|rehash|app');
	await keys('c');
	assert.match(await row('rehash'), /\[new\]/);
});
