// Wall time: the switch, whose time a wait is, its colours, and idle threads.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import {
	chooseRow, colourAt, drag, frameAt, keys, open, page, press, row, rows, session, text,
} from './driver.mjs';

session('server', readFileSync('server.rows'));

test('a page opens in CPU time, and switches to wall time and to idle threads', async () => {
	await open('server');
	assert.equal(await row('parse'), '100.00%|100.00%|parse|db');
	assert.equal(await row('flush_log'), undefined);
	await press('Wall time');
	assert.deepEqual((await rows('#table')).slice(0, 3), [
		'50.00%|50.00%|XactLockTableWait|asleep',
		'25.00%|25.00%|flush_log|uninterruptible',
		'20.00%|20.00%|parse|on a CPU',
	]);
	assert.match(await text('#facts'), /20 s of wall time.*10% on a CPU, 55% asleep, 25% uninterruptible, 10% waiting/s);
	assert.match(await text('#facts'), /only idled are left out: 30.00 s, or 60% of all/);
	await keys('e');
	assert.equal((await rows('#table'))[0], '60.00%|60.00%|next_job|asleep');
	assert.doesNotMatch(await text('#facts'), /left out/);
});

test('each kind of wait is a frame of its own colour, with the whole stack below', async () => {
	await open('server', '--wall');
	assert.match(await frameAt(5, 0.2), /^\[asleep\]\|.*\|50.00%, 10 s$/);
	assert.match(await frameAt(13, 0.2), /^__schedule\|/);
	assert.match(await frameAt(5, 0.55), /^\[waiting for a CPU\]/);
	assert.match(await frameAt(5, 0.8), /^\[uninterruptible\]/);

	const [asleep, runnable, disk] = [await colourAt(5, 0.2), await colourAt(5, 0.55), await colourAt(5, 0.8)];

	assert.ok(asleep.blue > asleep.red && runnable.green > runnable.blue + 80 && disk.red > disk.green + 80);
	await chooseRow('fdatasync');
	assert.deepEqual(await rows('#callers'), ['25.00%|flush_log']);
	await press('Inverted');
	assert.match(await frameAt(1, 0.2), /^\[asleep\]\|.*\|55.00%/);
	assert.match(await frameAt(2, 0.2), /^XactLockTableWait\|/);
});

test('folding leaves the time and the kind of each wait with its function', async () => {
	await open('server', '--wall', '--threshold=30');
	assert.equal(await row('flush_log'), '25.00%|25.00%|flush_log|uninterruptible');
	assert.equal(await row('XactLockTableWait'), '50.00%|50.00%|XactLockTableWait|asleep');
});

test('the timeline draws waits in their colours', async () => {
	session('stall', `window 1700000000 10\n10000 main work
		window 1700000010 10\nevent off-cpu mask=2\n1000x10000000 main save kernel!schedule`);
	await open('stall', '--wall');

	const [busy, stalled] = await page.evaluate(() => [0.25, 0.75].map(across => {
		const canvas = document.querySelector('#timeline');

		return [...canvas.getContext('2d').getImageData(across * canvas.width, 30, 1, 1).data];
	}));

	assert.ok(busy[1] > busy[2] && stalled[1] < stalled[2] && stalled[0] > 200, `${busy} and ${stalled}`);
	await drag(0.7, 0.8);
	assert.equal(await text('#timeline-status'), '22:13:30 to 22:13:40: 1.00 threads, uninterruptible');
});
