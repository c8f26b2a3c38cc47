// Choosing an application, an image, a function or a search: every part of the page follows.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
	chooseRow, click, clickFrame, count, frameAt, isInSight, keys, open, page, press, resize, row, rows, search,
	session, settle, tabTo, text,
} from './driver.mjs';

const names = async () => (await rows('#table')).map(each => each.split('|')[2]);
const focused = () => page.evaluate(() => document.activeElement.querySelector('.name')?.textContent);

session('machine', `app /bin/server\n400 main serve\n100 main server_start
	app /bin/python\n10 main eval\n290 main /lib/libpython.so!interpret
	app /bin/cron\n150 main tick\n50 main /lib/libpython.so!libpython_init`);
session('long', `app /bin/app\n${Array.from({ length: 150 }, (_, i) => `${400 - i} main f${i}`).join('\n')}`);

test('applications are ranked by all their samples', async () => {
	await open('machine');
	await press('Total');
	await press('Self');
	await press('Applications');
	assert.deepEqual(await rows('#table'), ['50.00%|50.00%|server', '30.00%|1.00%|python', '20.00%|15.00%|cron']);
});

test('a search ends at the application or image that it found', async () => {
	await open('machine');
	await search('server ');
	assert.equal(await text('#matched'), '50.00% matched');
	await press('Applications');
	await chooseRow('server');
	assert.deepEqual(await names(), ['serve', 'server_start', 'main']);
	assert.equal(await text('#detail-head h2'), 'serve');
	await keys('Escape');
	await search('libpython.');
	await press('Show 1 matching image');
	assert.equal(await text('#matched'), '34.00% matched');
	await chooseRow('libpython.so');
	assert.deepEqual(await names(), ['interpret', 'libpython_init']);
	assert.equal(await text('#detail-head h2'), 'interpret');
});

test('a search for a function outlasts a click on an application', async () => {
	await open('machine');
	await search('interp');
	await clickFrame(1, 0.6);
	assert.equal(await text('#matched'), '96.67% of python matched');
});

test('matches that are too deep or too narrow to see are pointed to', async () => {
	session('deep', `app /bin/app\n9000 main ${Array.from({ length: 60 }, (_, i) => `f${i}`).join(' ')} needle
		1 main rare speck`);
	await open('deep');
	await search('needle');
	await press('↓ 1 below');
	await settle();
	assert.equal(await count('#to-match[hidden]'), 1);
	assert.ok(await page.evaluate(() => document.querySelector('#flame-scroll').scrollTop) > 500);
	await search('main');
	await press('↑ 1 above');
	await search('speck');
	await press('Zoom to a match');
	assert.match(await text('#flame-status'), /^speck/);
});

test('the table and the function follow an application, from the table or the graph', async () => {
	await open('machine');
	await chooseRow('serve');
	await press('Applications');
	await chooseRow('cron');
	assert.equal(await text('#detail-head h2'), 'tick');
	await clickFrame(0, 0.5);
	await clickFrame(1, 0.6);
	assert.deepEqual(await names(), ['interpret', 'eval', 'main']);
	assert.equal(await text('#detail-head h2'), 'interpret');
});

test('the table follows a click on an image in a flat graph', async () => {
	session('flatter', 'app /bin/a\n60 work\n20 /lib/libc.so!copy\napp /bin/b\n20 /lib/libc.so!fill');
	await open('flatter');
	await clickFrame(2, 0.7);
	assert.deepEqual(await names(), ['copy']);
});

test('a share of less than everything says what it is of', async () => {
	await open('machine');
	await clickFrame(1, 0.9);
	assert.match(await text('#table-status'), /shares are of cron, which is 20\.00% of all/);
	assert.match(await text('#detail-head'), /self 75\.00% of cron \(150 samples\)/);
	assert.match(await frameAt(3, 0.2), /^tick\|.*75\.00% of cron/);
});

test('grouped by image, nothing is called an application, and regions keep their own names', async () => {
	const regions = 'app /bin/java\n50 anon@1!a\napp /bin/node\n30 anon@2!b\napp /bin/lua\n20 anon@3!c';

	session('regions', regions, 'old');
	session('regions', regions);
	for (const sides of [[], ['{', 'session:old', '}', '{', '}']]) {
		await open('regions', '--by=image', ...sides);
		assert.match(await text('#by'), /^Symbols\s*Images$/);
		assert.doesNotMatch(await text('#table'), /Application/);
		assert.match(await frameAt(1, 0.2), /^\[JIT\] java\|image\|.* 50 samples/);
		assert.match(await frameAt(1, 0.6), /^\[JIT\] node\|image\|.* 30 samples/);
		assert.match(await frameAt(1, 0.9), /^\[JIT\] lua\|image\|.* 20 samples/);
	}
});

test('Tab leaves the table from any row and comes back to it, and the arrows reach the rest', async () => {
	await open('long');
	await tabTo('#table tr');
	await keys('ArrowDown', 'ArrowDown', 'Tab');
	assert.equal(await count('#detail-panel :focus'), 1);
	await keys('Shift+Tab');
	assert.equal(await focused(), 'f2');
	assert.ok(await isInSight('#table tr:focus'));
	await keys('End', 'Enter');
	assert.equal(await focused(), 'f100');
	assert.ok(await row('f149'));
});

test('the chosen function and its row are in sight at every width', async () => {
	for (const width of [800, 600]) {
		await resize(width, 800);
		await open('long');
		await tabTo('#table tr');
		await keys('ArrowDown', 'Enter');
		assert.equal(await text('#detail-head h2'), 'f1');
		for (const part of ['#detail-head h2', '#callers td', '#table tr:focus'])
			assert.ok(await isInSight(part), `${part} at ${width}`);
	}
	await resize(1280, 800);
	await click('#callers td', 'main');
	assert.equal(await text('#table [aria-current=true] .name'), 'main');
	assert.ok(await isInSight('#table [aria-current=true]'));
});
