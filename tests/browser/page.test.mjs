// The page as people use it. page.bats runs this in a scratch folder, with the commands on PATH.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { after, afterEach, test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { launch } from './browser.mjs';

const ROW_HEIGHT = 17;
const browser = await launch();
const page = await browser.newPage({ viewport: { width: 1400, height: 1000 } });
const problems = [];

page.on('pageerror', error => problems.push(error.message));
page.on('console', message => message.type() === 'error' && problems.push(message.text()));
page.on('request', request => request.url().startsWith('file:') || problems.push(request.url()));
afterEach(() => assert.deepEqual(problems.splice(0), []));
after(() => browser.close());

function session(name, rows, ...savedAs) {
	execFileSync('mksession', [name, ...savedAs], { input: rows });
}

function report(name, ...words) {
	return execFileSync('opreport', [`--session-dir=${name}`, ...words],
		{ encoding: 'utf8', maxBuffer: 1e8, stdio: 'pipe' });
}

async function open(name, ...words) {
	report(name, '--format=html', '-o', `${name}.html`, ...words);
	await page.goto('about:blank');
	await page.goto(pathToFileURL(`${name}.html`).href);
}

const text = selector => page.locator(selector).innerText();
const press = name => page.getByRole('button', { name, exact: true }).click();
const rows = box => page.locator(`${box} tr:has(td)`).evaluateAll(all =>
	all.map(row => [...row.cells].map(cell => cell.textContent.trim()).join('|')));
const row = async name => (await rows('#table')).find(each => each.split('|').includes(name));
const chooseRow = name => page.locator('#table').getByRole('cell', { name, exact: true }).first().click();

// `across` is a share of the width.
async function flamePoint(depth, across) {
	const box = await page.locator('#flame').boundingBox();

	return [box.x + across * box.width, box.y + (depth + 0.5) * ROW_HEIGHT];
}

async function frameAt(depth, across) {
	await page.mouse.move(...await flamePoint(depth, across));
	return (await text('#tip')).replaceAll('\n', '|');
}

function colourAt(depth, across) {
	return page.locator('#flame').evaluate((canvas, [x, y]) => {
		const [red, green, blue, alpha] = canvas.getContext('2d').getImageData(x * canvas.width, y, 1, 1).data;

		return { red, green, blue, alpha };
	}, [across, depth * ROW_HEIGHT + 1]);
}

async function drag(from, to) {
	const box = await page.locator('#timeline').boundingBox();

	await page.mouse.move(box.x + from * box.width, box.y + 20);
	await page.mouse.down();
	await page.mouse.move(box.x + to * box.width, box.y + 20, { steps: 3 });
	await page.mouse.up();
}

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
	await press('Account');
	assert.match(await text('#account'), /kernel\.lost\s+25/);
});

test('the table has self and total by symbol, image and application, and sorts', async () => {
	await open('demo');
	assert.equal((await rows('#table'))[0], '45.00%|45.00%|hot|app|app');
	assert.equal(await row('rec'), '|5.00%|rec|app|app');
	assert.equal(await row('lib_read'), '|16.00%|lib_read|libw.so|(several)');
	await press('Total');
	assert.equal((await rows('#table'))[0], '|66.00%|main|app|app');
	await page.locator('[data-key=sort-total]').click();
	assert.match((await rows('#table'))[0], /^4\.00%\|4\.00%/);
	await press('Images');
	assert.equal(await row('libw.so'), '15.00%|31.00%|libw.so|/lib/libw.so|(several)');
	await press('Applications');
	assert.equal(await row('tool'), '20.00%|30.00%|tool');
	await chooseRow('tool');
	assert.equal(await row('parse'), '66.67%|66.67%|parse|tool|tool');
	assert.equal(await row('hot'), undefined);
});

test('a click zooms and shows callers and callees, and Back undoes it', async () => {
	await open('demo');
	assert.equal(await frameAt(3, 0.2), 'left|app (program)|45.00%, 450 samples; self 0.00%');
	await page.mouse.click(...await flamePoint(3, 0.2));
	assert.match(await frameAt(4, 0.9), /^lib_spin\|libw.so \(library\)/);
	assert.deepEqual(await rows('#callers'), ['45.00%|main']);
	assert.deepEqual(await rows('#callees'), ['30.00%|hot', '15.00%|lib_spin']);
	await page.locator('#callees').getByText('hot').click();
	assert.deepEqual(await rows('#callers'), ['30.00%|left', '10.00%|right', '5.00%|rec']);
	await page.goBack();
	await page.goBack();
	await page.locator('#filters button').waitFor({ state: 'detached' });
	assert.match(await frameAt(4, 0.95), /^read_zero\|kallsyms \(kernel\)/);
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
	await page.fill('#search', '/(/');
	assert.match(await text('#matched'), /not a regular expression/);
	await page.fill('#search', '/^re?c$/');
	await press('Inverted');
	await press('Dark');
	await page.reload();
	assert.equal(await text('#matched'), '5.00% matched');
	assert.match(await frameAt(1, 0.1), /^hot\|.*45\.00%/);
	assert.match(await frameAt(2, 0.35), /^right\|.*10\.00%/);
	assert.equal(await page.getAttribute('html', 'data-theme'), 'dark');
});

test('an address that makes no sense shows everything', async () => {
	await page.goto(`${pathToFileURL('demo.html')}#event=9&from=3&to=x&symbol=0&group=2&zoom=7.z&sort=?`);
	await page.reload();
	assert.equal((await rows('#table'))[0], '45.00%|45.00%|hot|app|app');
});

test('dragging on the timeline chooses a span, which everything follows', async () => {
	await open('timed');
	await drag(0.6, 0.3);
	assert.match(await text('#timeline-status'), /22:13:30 to 22:13:50: 500 samples/);
	assert.deepEqual(await rows('#table'),
		['80.00%|80.00%|late|app', '20.00%|20.00%|early|app', '|100.00%|main|app']);
	assert.match(await frameAt(3, 0.7), /^late\|.*80\.00%, 400 samples/);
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
	const keys = async (...names) => { for (const name of names) await page.keyboard.press(name); };
	const tabTo = async selector => {
		for (let i = 0; !await page.locator(`${selector}:focus`).count(); i++) {
			assert.ok(i < 30, `Tab never reaches ${selector}`);
			await keys('Tab');
		}
	};

	await open('timed');
	await tabTo('#timeline');
	await keys('ArrowRight', 'Shift+ArrowRight');
	assert.match(await text('#timeline-status'), /300 samples/);
	await tabTo('#flame-scroll');
	await keys('ArrowDown', 'ArrowDown', 'ArrowDown', 'ArrowRight', 'Enter');
	assert.equal(await text('#detail-head h2'), 'late');
	await tabTo('#table tr');
	await keys('ArrowDown', 'ArrowDown', 'Enter', 'ArrowUp', 'ArrowUp', 'Enter');
	assert.equal(await text('#detail-head h2'), 'early');
	await keys('Escape', 'Escape', 'e');
	assert.match(await text('#facts'), /7 samples of page-faults/);
});

test('a function has its source and instructions', async () => {
	session('built', `app ${resolve('three_to_one')}\n30 main\n10 main+1\n`);
	await open('built');
	assert.match((await rows('#listing')).join('\n'), /%\|\d+\|\d+\|.*\n(.*\n)*.*return/);
	await press('Enlarge');
	assert.ok((await page.locator('#listing').boundingBox()).height > 500);
	await press('Assembly');
	assert.match((await rows('#listing')).join('\n'), /^(75|100)\.00%\|[34]0\|[0-9a-f]+\|[a-z]+/m);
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

test('a difference is red and blue, and shows what is gone', async () => {
	session('changed', 'app /bin/app\n200 main grows\n500 main shrinks\n100 main same\n200 main gone', 'old');
	session('changed', 'app /bin/app\n1200 main grows\n600 main shrinks\n200 main same');
	await open('changed', '{', 'session:old', '}', '{', '}');

	const [grew, shrank, same] = await Promise.all([0.5, 0.85, 0.99].map(across => colourAt(3, across)));

	assert.ok(grew.red > grew.blue + 60 && shrank.blue > shrank.red + 50);
	assert.ok(Math.abs(same.red - same.blue) < 15);
	assert.equal((await rows('#table'))[0], '60.00%|+40.00*|60.00%|+40.00*|grows|app');
	assert.equal(await row('gone'), '|−20.00*||−20.00*|gone|app');
	await press('Old widths');
	assert.match(await frameAt(3, 0.8), /^gone\|.*was 20\.00%, 200 samples/);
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
	assert.equal(await page.locator('img').count(), 0);
	report('hostile', '--format=svg', '-o', 'hostile.svg');
	await page.goto(pathToFileURL('hostile.svg').href);
	assert.equal(await page.locator('parsererror, img, script').count(), 0);
	assert.ok((await page.locator('g title').last().textContent()).startsWith(shown));
});

test('the page fits a narrow window, and follows the system into the dark', async () => {
	await page.setViewportSize({ width: 380, height: 700 });
	await open('demo');
	assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 380);
	await page.emulateMedia({ colorScheme: 'dark' });
	await page.locator('html[data-theme=dark]').waitFor();
	await page.setViewportSize({ width: 1400, height: 1000 });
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
	await page.fill('#search', 'work');
	assert.equal(await text('#matched'), 'at least 94.00% matched');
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

		const shown = await page.locator('#table tbody tr').evaluateAll(all =>
			all.map(each => [...each.cells].map(cell => cell.title)));

		for (const [self, total, name, image] of shown.filter(cells => !cells[2].startsWith('[')).slice(0, 30)) {
			const { samples, total_samples: totalSamples } = expected.get(`${name} ${image}`);

			assert.deepEqual([self, total].map(each => Number(each.replace(/\D/g, ''))),
				[samples, totalSamples], name);
		}
	}
	await drag(0.1, 0.5);
	assert.match((await rows('#table')).join(), /≥/);
});
