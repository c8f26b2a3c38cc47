// The parts of the page, as people use them.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { test } from 'node:test';
import { isFirefox } from './browser.mjs';
import {
	box, chooseRow, click, clickFrame, colourAt, count, drag, frameAt, keys, open, page, press, report, resize, row,
	rows, search, session, tabTo, text, until, visit,
} from './driver.mjs';

session('demo', `${readFileSync('demo.rows')}tally kernel.lost 25\n`);
session('timed', `app /bin/app
	window 1700000000 10\n100 main early
	window 1700000010 10\n100 main early\n100 main late+4
	window 1700000020 10\n300 main late+8
	window 1700000030 10\n400 main last
	event page-faults count=100\n7 main toucher\n`);

test('the header says what was counted, lost and unnamed', async () => {
	await open('demo');
	assert.match(await text('#facts'),
		/1,000 samples of cpu-clock.*2\.44% lost.*4\.00% unnamed.*4\.00% truncated/s);
	assert.equal(await text('#notices'), '');
	await press('Data quality');
	assert.match(await text('#quality'), /kernel\.lost\s+25.*received/s);
});

test('each share in the header leads to its causes and their remedies', async () => {
	session('lossy', `app /bin/app\n80 main work\n15 ... deep\n5 main ?
		tally kernel.lost 20\ntally dropped.idle 9\ntally stack.shed 15\ntally stack.whole 85`);
	await open('lossy');
	for (const [share, advice] of [
		['lost', /^Lost samples\s+kernel\.lost\s+20\s.*full ring\s+raise --ring-size[^\n]*\s*$/i],
		['truncated', /^Truncated stacks\s+stack\.shed\s+15\s.*overload\s+sample less often[^\n]*\s*$/i],
		['unnamed', /^Unnamed samples\s+\/bin\/app\s+5\s+5\.00%\s.*--image-path/],
	]) {
		await press(` ${share}`);
		assert.match(await text('#quality .advice:focus'), advice);
		await keys('Escape');
	}
});

test('the table has self and total by symbol, image and application, and sorts', async () => {
	await open('demo');
	assert.equal((await rows('#table'))[0], '45.00%|45.00%|hot|app|app');
	assert.equal(await row('rec'), '|5.00%|rec|app|app');
	assert.equal(await row('lib_read'), '|16.00%|lib_read|libw.so|(several)');
	await press('Total');
	assert.equal((await rows('#table'))[0], '|66.00%|main|app|app');
	await click('[data-key=sort-total]');
	assert.match((await rows('#table'))[0], /^4\.00%\|4\.00%/);
	await press('Images');
	assert.equal(await row('libw.so'), '15.00%|31.00%|libw.so|/lib/libw.so|(several)');
	await press('Applications');
	assert.equal(await row('tool'), '30.00%|20.00%|tool');
	await chooseRow('tool');
	assert.equal(await row('parse'), '66.67%|66.67%|parse|tool|tool');
	assert.equal(await row('hot'), undefined);
});

test('a click zooms and shows callers and callees, and Back undoes it', async () => {
	await open('demo');
	assert.equal(await frameAt(3, 0.2), 'left|app (program)|45.00%, 450 samples; self 0.00%');
	await clickFrame(3, 0.2);
	assert.match(await frameAt(4, 0.9), /^lib_spin\|libw.so \(library\)/);
	assert.deepEqual(await rows('#callers'), ['45.00%|main']);
	assert.deepEqual(await rows('#callees'), ['30.00%|hot', '15.00%|lib_spin']);
	await click('#callees td', 'hot');
	assert.deepEqual(await rows('#callers'), ['30.00%|left', '10.00%|right', '5.00%|rec']);
	await page.evaluate(() => history.go(-2));
	await until(async () => !await count('#filters button'));
	assert.match(await frameAt(4, 0.95), /^read_zero\|\[kernel\] \(kernel\)/);
});

test('each kind of code has its colour', async () => {
	await open('demo');

	const [program, library, kernel, jit] = await Promise.all(
		[[4, 0.2], [4, 0.42], [4, 0.98], [3, 0.695]].map(place => colourAt(...place)));

	assert.ok(program.red > program.green && program.green > program.blue);
	assert.ok(library.green > library.blue && library.blue > library.red);
	assert.ok(kernel.blue > kernel.green && kernel.green > kernel.red);
	assert.ok(jit.blue > jit.red && jit.red > jit.green);
});

test('search, inversion and the theme come back from the address', async () => {
	await open('demo');
	await page.keyboard.type('/LIB_');
	assert.equal(await text('#matched'), '31.00% matched');
	assert.equal((await rows('#table')).length, 2);
	assert.ok((await colourAt(4, 0.2)).alpha < (await colourAt(4, 0.42)).alpha);
	await search('/(/');
	assert.match(await text('#matched'), /not a regular expression/);
	await search('/^re?c$/');
	await press('Inverted');
	await press('Dark');
	await page.reload();
	assert.equal(await text('#matched'), '5.00% matched');
	assert.match(await frameAt(1, 0.1), /^hot\|.*45\.00%/);
	assert.match(await frameAt(2, 0.35), /^right\|.*10\.00%/);
	assert.equal(await count('html[data-theme=dark]'), 1);
});

test('an address that makes no sense shows everything', async () => {
	await visit('demo.html', '#event=9&from=3&to=x&symbol=0&group=2&zoom=7.z&sort=?&by=x');
	assert.equal((await rows('#table'))[0], '45.00%|45.00%|hot|app|app');
});

test('dragging on the timeline chooses a span, which everything follows', async () => {
	await open('timed');
	await drag(0.6, 0.3);
	assert.match(await text('#timeline-status'), /22:13:30 to 22:13:50: 500 samples/);
	assert.deepEqual(await rows('#table'),
		['80.00%|80.00%|late|app', '20.00%|20.00%|early|app', '|100.00%|main|app']);
	assert.match(await frameAt(3, 0.7), /^late\|.*80\.00% of the span, 400 samples/);
	await drag(0.3, 0.3);
	await chooseRow('late');
	assert.deepEqual(await rows('#callers'), ['50.00%|main']);
	assert.deepEqual((await rows('#listing')).filter(each => each.includes('%'))
		.map(each => each.split('|', 2).join()), ['100.00%,100']);
	await page.keyboard.press('Escape');
	assert.equal(await row('last'), '40.00%|40.00%|last|app');
	await press('page-faults');
	assert.equal((await rows('#table'))[0], '100.00%|100.00%|toucher|app');
});

test('the keyboard alone reaches the timeline, the flame graph and the table', async () => {
	await open('timed');
	await tabTo('#timeline');
	await keys('ArrowRight', 'Shift+ArrowRight');
	assert.match(await text('#timeline-status'), /300 samples/);
	await tabTo('#flame-scroll');
	await keys('ArrowDown', 'ArrowDown', 'ArrowDown', 'ArrowRight', 'Enter');
	assert.equal(await text('#detail-head h2'), 'late');
	await tabTo('#table tr');
	await keys('ArrowDown', 'ArrowDown', 'Enter', 'ArrowUp', 'Home', 'Enter');
	assert.equal(await text('#detail-head h2'), 'early');
	await keys('Escape', 'Escape', 'e');
	assert.match(await text('#facts'), /7 samples of page-faults/);
});

test('a function has its source and instructions', async () => {
	session('built', `app ${resolve('three_to_one')}\n30 main\n10 main+1\n`);
	await open('built');
	assert.match((await rows('#listing')).join('\n'), /%\|\d+\|\d+\|.*\n(.*\n)*.*return/);
	await press('Enlarge');
	assert.ok((await box('#listing')).height > 500);
	await press('Assembly');
	assert.match((await rows('#listing')).join('\n'), /^(75|100)\.00%\|[34]0\|[0-9a-f]+\|[a-z]+/m);
});

test('a line has the samples that passed through it, once each, and follows a span', async () => {
	session('calls', `app /bin/app\nwindow 1700000000 10\n3 main+8\n427 main+12 work\n70 main+2 other
		window 1700000010 10\n40 main+2 rec+1 rec+2 rec+1 rec+9`);
	await open('calls');

	const counted = async () => (await rows('#listing')).filter(each => each.includes('%'))
		.map(each => each.split('|', 3).join());

	await chooseRow('main');
	assert.deepEqual(await counted(), ['20.37%,110,', '79.63%,430,3']);
	await chooseRow('rec');
	assert.deepEqual(await counted(), ['100.00%,40,', '100.00%,40,40']);
	await drag(0.2, 0.2);
	await chooseRow('main');
	assert.deepEqual(await counted(), ['14.00%,70,', '86.00%,430,3']);
});

test('the line that calls an inlined function has its samples', async () => {
	writeFileSync('inlined.c', `static inline __attribute__((always_inline)) int mix(int n) {
		return n * n * n * n + n * 7 * n * n / (n + 3) * n;\n}
		int main(int n, char **v) {\nreturn mix(n) + !v; /* the call */\n}\n`);
	execFileSync('cc', ['-g', '-o', 'inlined', resolve('inlined.c')]);
	session('inlining', `app ${resolve('inlined')}\n50 main main+40`);
	await open('inlining');

	const lines = await rows('#listing');

	assert.match(lines.find(each => each.includes('n * 7')), /^100\.00%\|50\|50\|/);
	assert.match(lines.find(each => each.includes('the call')), /^100\.00%\|50\|\|/);
});

test('sources that have moved are found by --search-dirs', async () => {
	mkdirSync('then');
	writeFileSync('then/tiny.c', 'int main(void) { return 0; /* tiny */ }\n');
	execFileSync('cc', ['-g', '-o', 'tiny', resolve('then/tiny.c')]);
	session('moved', `app ${resolve('tiny')}\n5 main\n`);
	renameSync('then', 'now');
	await open('moved');
	assert.match(await text('#detail'), /--search-dirs/);
	await open('moved', '--search-dirs=now', `--base-dirs=${resolve('then')}`);
	assert.match(await text('#listing'), /100\.00%.*\/\* tiny/);
});

test('a flat profile has functions under images, and shares follow the period', async () => {
	session('flat', 'app /bin/app\n10x9000 work\n30x1000 /lib/libc.so!copy');
	await open('flat');
	assert.match(await frameAt(2, 0.9), /^libc.so\|/);
	assert.match(await frameAt(3, 0.1), /^work\|/);
	assert.equal((await rows('#table'))[0], '75.00%|10|work|app');
	assert.match(await text('#flame-status'), /operf -g/);
});

test('hostile names stay text', async () => {
	const name = '</script><img/src=x/onerror=document.title=1>%3c--"\'&amp;%0a%1b[2J%ff%e2%80%ae';
	const shown = '</script><img/src=x/onerror=document.title=1><--"\'&amp;\\x0a\\x1b[2J\\xff\\xe2\\x80\\xae';

	session('hostile', `fact command <!--<script>${name}\napp /bin/<b>app\nnote ${name}\n5 main ${name}`);
	await open('hostile');
	assert.equal(await text('#title'), `<!--<script>${shown}`);
	assert.equal(await text('#detail-head h2'), shown);
	assert.ok((await frameAt(3, 0.5)).startsWith(shown));
	assert.equal(await count('img'), 0);
	report('hostile', '--format=svg', '-o', 'hostile.svg');
	await visit('hostile.svg');
	assert.equal(await count('parsererror, img, script'), 0);
	assert.ok((await page.evaluate(() => document.querySelector('g:last-of-type title').textContent)).startsWith(shown));
});

test('the page fits a narrow window', async () => {
	await resize(380, 700);
	await open('demo');
	assert.ok(await page.evaluate(() => document.documentElement.scrollWidth) <= 380);
});

test('the page follows the system into the dark', { skip: isFirefox && 'BiDi cannot change the theme' }, async () => {
	await open('demo');
	await page.emulateMediaFeatures([{ name: 'prefers-color-scheme', value: 'dark' }]);
	await until(() => count('html[data-theme=dark]'));
	await page.emulateMediaFeatures([]);
});

test('folded samples count once, upright, inverted and in a span', async () => {
	session('rare', `app /bin/app\nwindow 1700000000 10\n90 main work\n4 main a work\n6 main b leaf
		window 1700000010 10\n100 main work`);
	await open('rare', '--threshold=5');
	assert.match(await frameAt(3, 0.98), /^\[folded\].*5\.00%, 10 samples/);
	assert.equal(await row('b'), '|3.00%|b|app');
	await drag(0.2, 0.2);
	assert.match(await text('#timeline-status'), /: 100 samples/);
	assert.deepEqual(await rows('#table'),
		['94.00%|≥94.00%|work|app', '6.00%|≥6.00%|leaf|app', '|100.00%|main|app']);
	await press('Inverted');
	assert.match(await frameAt(1, 0.98), /^leaf\|.*6\.00%/);
	await search('work');
	assert.equal(await text('#matched'), 'at least 94.00% of the span matched');
});

test('what is folded to fit is said, and self and total are still those of opreport', async () => {
	execFileSync('mkstacks', ['big', '60000', '70001', '10']);
	await open('big');
	assert.ok(statSync('big.html').size < 10e6);
	assert.match(await text('#notices'), /are \[folded\].*rare names/);

	const expected = new Map();

	for (const each of JSON.parse(report('big', '--inclusive', '--by=image', '--format=json', '-t', '0.04')))
		expected.set(`${each.symbol} ${each.image.split('/').pop()}`, each);
	for (const order of ['Total', 'Self']) {
		await press(order);

		const shown = await page.evaluate(() => [...document.querySelectorAll('#table tbody tr')].slice(0, -1)
			.map(each => [...each.cells].map(cell => cell.title)));

		for (const [self, total, name, image] of shown.filter(cells => !cells[2].startsWith('[')).slice(0, 30)) {
			const { samples, total_samples: totalSamples } = expected.get(`${name} ${image}`);

			assert.deepEqual([self, total].map(each => Number(each.replace(/\D/g, ''))),
				[samples, totalSamples], name);
		}
	}
	await drag(0.1, 0.5);
	assert.match((await rows('#table')).join(), /≥/);
});
