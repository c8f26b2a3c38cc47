// What the tests of the page share: one browser with one tab, and what a person does and sees there.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { after, afterEach } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { launch, openPage } from './browser.mjs';

const ROW_HEIGHT = 17;
const USUAL_SIZE = { width: 1400, height: 1000 };
const browser = await launch();
const problems = [];
let visits = 0;

export const page = await openPage(browser, USUAL_SIZE.width, USUAL_SIZE.height);

page.on('pageerror', error => problems.push(error.message));
page.on('console', message => message.type() === 'error' && problems.push(message.text()));
page.on('request', request => /^(file|data):/.test(request.url()) || problems.push(request.url()));
afterEach(async () => {
	if (page.viewport().width !== USUAL_SIZE.width)
		await page.setViewport(USUAL_SIZE);
	assert.deepEqual(problems.splice(0), []);
});
after(() => browser.close());

export function session(name, rows, ...savedAs) {
	execFileSync('mksession', [name, ...savedAs], { input: rows });
}

export function report(name, ...words) {
	return execFileSync('opreport', [`--session-dir=${name}`, ...words],
		{ encoding: 'utf8', maxBuffer: 1e8, stdio: 'pipe' });
}

// The query makes each visit a new document.
export const visit = (file, hash = '') => page.goto(`${pathToFileURL(file)}?${visits++}${hash}`);

export async function open(name, ...words) {
	report(name, '--format=html', '-o', `${name}.html`, ...words);
	await visit(`${name}.html`);
}

export async function until(condition) {
	for (let tries = 0; !await condition(); tries++) {
		assert.ok(tries < 600, `never: ${condition}`);
		await sleep(100);
	}
}

// What follows a resize or a scroll is done by the next frame but one.
export const settle = () => page.evaluate(() =>
	new Promise(resolve => requestAnimationFrame(() => requestAnimationFrame(() => resolve()))));

export async function resize(width, height) {
	await page.setViewport({ width, height });
	await until(() => page.evaluate(wanted => innerWidth === wanted, width));
	await settle();
}

export const count = selector => page.evaluate(all => document.querySelectorAll(all).length, selector);
export const text = selector => page.evaluate(one => document.querySelector(one).innerText, selector);
export const box = selector => page.evaluate(one => document.querySelector(one).getBoundingClientRect().toJSON(), selector);

// Each row as its cells with bars between; "gone" and "new" are in brackets.
export const rows = parent => page.evaluate(within => [...document.querySelectorAll(`${within} tr:has(td)`)].map(
	each => [...each.cells].map(cell => [...cell.childNodes].map(node =>
		node.classList?.contains('fate') ? `[${node.textContent}] ` : node.textContent).join('').trim()).join('|')), parent);
export const row = async name => (await rows('#table')).find(
	each => each.replace(/\[(gone|new)\] /, '').split('|').includes(name));

// Whether the middle of it is on the screen, and under nothing else.
export const isInSight = selector => page.evaluate(one => {
	const element = document.querySelector(one), { x, y, width, height } = element.getBoundingClientRect();

	return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
}, selector);

// With the mouse, on the first that shows; with `label`, on the first whose text ends in that.
export async function click(selector, label) {
	const point = await page.evaluate((all, wanted) => {
		const element = [...document.querySelectorAll(all)].find(each => each.getClientRects().length &&
			(!wanted || each.lastChild?.textContent === wanted));

		element?.scrollIntoView({ block: 'nearest' });

		const place = element?.getBoundingClientRect();

		return place && [place.x + place.width / 2, place.y + place.height / 2];
	}, selector, label);

	assert.ok(point, `there is no ${selector} ${label}`);
	await page.mouse.click(...point);
}

export const press = label => click('button', label);
export const chooseRow = name => click('#table td', name);

export async function keys(...chords) {
	for (const chord of chords) {
		const [key, held] = chord.split('+').reverse();

		if (held)
			await page.keyboard.down(held);
		await page.keyboard.press(key);
		if (held)
			await page.keyboard.up(held);
	}
}

export async function tabTo(selector) {
	for (let i = 0; !await count(`${selector}:focus`); i++) {
		assert.ok(i < 40, `Tab never reaches ${selector}`);
		await keys('Tab');
	}
}

export async function search(words) {
	await page.evaluate(() => {
		document.querySelector('#search').focus();
		document.querySelector('#search').select();
	});
	await page.keyboard.type(words);
}

// `across` is a share of the width.
async function flamePoint(depth, across) {
	const { x, y, width } = await box('#flame');

	return [x + across * width, y + (depth + 0.5) * ROW_HEIGHT];
}

export const clickFrame = async (depth, across) => page.mouse.click(...await flamePoint(depth, across));

export async function frameAt(depth, across) {
	await page.mouse.move(...await flamePoint(depth, across));
	return page.evaluate(() => [...document.querySelector('#tip').children].map(line => line.textContent).join('|'));
}

export function colourAt(depth, across) {
	return page.evaluate((x, y) => {
		const canvas = document.querySelector('#flame');
		const [red, green, blue, alpha] = canvas.getContext('2d').getImageData(x * canvas.width, y, 1, 1).data;

		return { red, green, blue, alpha };
	}, across, depth * ROW_HEIGHT + 1);
}

export async function drag(from, to) {
	const { x, y, width } = await box('#timeline');

	await page.mouse.move(x + from * width, y + 20);
	await page.mouse.down();
	await page.mouse.move(x + to * width, y + 20, { steps: 3 });
	await page.mouse.up();
}
