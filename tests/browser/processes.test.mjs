// Processes: their tab, and the choice of one.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { chooseRow, count, drag, keys, open, press, row, rows, search, session, text } from './driver.mjs';

const worker = (pid, more = '') => `app /made/worker tgid=${pid}\n1000 main serve\n${more}\n`;

session('pool', [0, 1, 2].map(slot => `window ${1700000000 + 10 * slot} 10\n` +
	worker(11) + worker(12, slot === 1 ? '3000 main rehash' : '') + worker(13)).join(''));

test('a process takes the whole page with it', async () => {
	await open('pool');
	await press('Processes');
	assert.deepEqual(await rows('#table'), ['50.00%|worker (12)', '25.00%|worker (11)', '25.00%|worker (13)']);
	await search('13');
	await chooseRow('worker (13)');
	assert.equal(await row('serve'), '100.00%|100.00%|serve|worker');
	assert.equal(await row('rehash'), undefined);
	assert.match(await text('#table-status'), /shares are of worker \(13\), which is 25.00% of all/);
	assert.match(await text('#timeline-status'), /^peak 0.10 CPUs/);
	assert.match((await rows('#listing')).join('\n'), /^100.00%\|3,000\|3,000\|/m);
	await keys('Escape');
	assert.equal(await row('rehash'), '25.00%|25.00%|rehash|worker');
});

test('a spike is traced to its process and its function', async () => {
	await drag(0.5, 0.55);
	await press('Compare with the rest');
	await press('Processes');
	assert.equal((await rows('#table'))[0], '0.40 CPUs|+0.30 CPUs*|worker (12)');
	await chooseRow('worker (12)');
	assert.equal(await text('#detail-head h2'), 'rehash');
});

test('beyond the largest hundred, processes are one row; and by process they are the groups', async () => {
	session('storm', Array.from({ length: 120 }, (_, i) => `app /made/cc tgid=${i + 1}\n${i < 100 ? 2 : 1} main`).join('\n'));
	await open('storm');
	await press('Processes');
	assert.equal((await rows('#table'))[0], '9.09%|[other processes]');
	await open('pool', '--by=process');
	assert.equal(await count('#by button'), 3);
	await press('Processes');
	assert.equal((await rows('#table'))[0], '50.00%|50.00%|worker (12)');
});
