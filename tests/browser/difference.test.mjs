// The page of a difference.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { test } from 'node:test';
import {
	box, chooseRow, clickFrame, colourAt, drag, frameAt, open, press, report, resize, row, rows, search, session, text,
} from './driver.mjs';

const SIDES = ['{', 'session:old', '}', '{', '}'];

session('changed', 'app /bin/app\n200 main grows\n550 main shrinks\n100 main same\n150 main dropped', 'old');
session('changed', 'app /bin/app\n1600 main grows\n300 main shrinks\n100 main same');
session('services', `app /bin/app\n100 main work\n900 main /lib/libc.so!copy
	app /bin/backup\n7455 main compress\n3 main rare`, 'old');
session('services', 'app /bin/app\n300 main work\n9700 main /lib/libc.so!copy\napp /bin/fresh\n50 main start');

test('a difference gives both totals, and each change in time with the largest first', async () => {
	await open('changed', ...SIDES);
	assert.match(await text('#facts'), /Total\s+1 s → 2 s \(\+100\.0%\)/);
	assert.deepEqual(await rows('#table'), [
		'1.6 s|+1.4 s*|1.6 s|+1.4 s*|grows|app',
		'300 ms|−250 ms*|300 ms|−250 ms*|shrinks|app',
		'|−150 ms*||−150 ms*|[gone] dropped|app',
		'||2 s|+1 s*|main|app',
		'100 ms||100 ms||same|app',
	]);
	await chooseRow('main');
	assert.deepEqual((await rows('#callees')).slice(0, 1), ['+1.4 s*|grows']);
});

test('a difference is red and blue, grey where only the share fell, and shows what is gone', async () => {
	await open('changed', ...SIDES);

	const [grew, shrank, same] = await Promise.all([0.5, 0.9, 0.99].map(across => colourAt(3, across)));

	assert.ok(grew.red > grew.blue + 60 && shrank.blue > shrank.red + 50);
	assert.ok(Math.abs(same.red - same.blue) < 15);
	await press('Old widths');
	assert.match(await frameAt(3, 0.8), /^dropped\|.*150 ms → 0 \(gone\)\|150 → 0 samples/);
});

test('an application that is gone, or new, has a graph and says so of every function', async () => {
	await open('services', ...SIDES);
	await press('Applications');
	await chooseRow('backup');
	assert.match(await text('#flame-status'), /^backup is gone: it had 7,458 samples/);
	assert.match(await frameAt(3, 0.5), /^compress\|.*\(gone\)/);
	assert.deepEqual((await rows('#table')).map(each => each.split('|')[4]),
		['[gone] compress', '[gone] rare', '[gone] main']);
	assert.match(await text('#detail-head'), /^compress.*self 7\.46 s → 0 \(gone\)/s);
	await press('× backup');
	await press('Old widths');
	await press('Applications');
	await chooseRow('fresh');
	assert.match(await frameAt(3, 0.5), /^start\|.*\(new\)/);
});

test('a change stays the same when its application is chosen', async () => {
	await open('services', ...SIDES);

	const before = await row('work');

	assert.match(before, /^300 ms\|\+200 ms\*/);
	await clickFrame(1, 0.5);
	assert.equal(await row('compress'), undefined);
	assert.equal(await row('work'), before);
});

test('a search looks at both sides', async () => {
	await open('services', ...SIDES);
	await search('compress');
	assert.equal(await text('#matched'), 'matched 7.46 s → 0 (gone)');
	await press('Zoom to a match');
	assert.match(await text('#flame-status'), /^compress/);
});

test('names have room at every width', async () => {
	await open('services', ...SIDES);
	for (const width of [1280, 1150, 1024, 950, 901, 800, 700]) {
		await resize(width, 800);

		const [name, callee] = [await box('#table .name'), await box('#callers td:last-child')];

		assert.ok(name.width >= (width > 800 ? 200 : 150) && callee.width >= 90, `${name.width} at ${width}`);
		assert.match(await row('work'), /\+200 ms\*/);
	}
});

test('spans of a history, and a span that is dragged out, are compared as rates', async () => {
	session('history', `app /bin/app\nwindow 1700000000 40\n4000 main work
		window 1700000100 10\n1000 main work\nwindow 1700000110 10\n5000 main work`);
	await open('history', '{', 'until:@1700000050', '}', '{', 'since:@1700000090', '}');
	assert.match(await text('#facts'), /0\.10 CPUs → 0\.30 CPUs \(\+200\.0%\)/);
	session('spanned', 'app /bin/app\nwindow 1700000000 40\n4000 main work', 'old');
	session('spanned', 'app /bin/app\nwindow 1700000100 10\n1000 main work\nwindow 1700000110 10\n5000 main work');
	await open('spanned', ...SIDES);
	await drag(0.7, 0.7);
	assert.match(await row('work'), /^0\.50 CPUs\|\+0\.40 CPUs\*/);
	assert.match(await text('#timeline-status'), /its rate is compared/);
});

test('with several sessions on a side, the page stars the rows that opreport does', async () => {
	const runs = { a1: 1000, a2: 3000, a3: 2000, b1: 2000, b2: 4000, b3: 3000 };
	const sides = ['{', 'session:a1,a2,a3', '}', '{', 'session:b1,b2,b3', '}'];

	Object.entries(runs).forEach(([name, jumpy], run) => session('runs', `app /bin/app\n${jumpy} main jumpy
		${Array.from({ length: 20 }, (_, i) => `${500 + run % 3 * 7 * (i % 4) + (run > 2) * 9 * i} main f${i}`).join('\n')}`, name));
	await open('runs', ...sides);
	assert.match(await text('#facts'), /means of 3 old and 3 new sessions/);
	assert.match(await row('jumpy'), /^3 s\|\+1 s\|/);

	const starred = (await rows('#table')).map(each => each.split('|')).filter(cells => cells[1].endsWith('*'));
	const expected = JSON.parse(report('runs', '-l', '--format=json', ...sides)).filter(each => each.change_significant);

	assert.ok(starred.length > 3 && starred.length < 18);
	assert.deepEqual(starred.map(cells => cells[4]).sort(), expected.map(each => each.symbol).sort());
});

test('static functions of one name are told apart', async () => {
	writeFileSync('a.c', 'static int step(void) { return 1; }\nint b(void);\nint main(void) { return step() + b(); }\n');
	writeFileSync('b.c', 'static int step(void) { return 2; }\nint b(void) { return step(); }\n');
	execFileSync('cc', ['-o', 'twins', 'a.c', 'b.c']);
	session('namesakes', `app ${resolve('twins')}\n100 main step`, 'old');
	session('namesakes', `app ${resolve('twins')}\n300 main step`);
	await open('namesakes', ...SIDES);
	assert.match(await row('step [a.c]'), /\+200 ms/);
});
