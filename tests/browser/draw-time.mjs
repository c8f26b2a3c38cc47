// draw-time.mjs PAGE: the seconds from opening a page until it is drawn, and until it is inverted.
import { pathToFileURL } from 'node:url';
import { launch, openPage } from './browser.mjs';

const browser = await launch();

try {
	const page = await openPage(browser, 1440, 900);

	await page.goto(pathToFileURL(process.argv[2]).href);

	const drawn = await page.waitForFunction(() => performance.getEntriesByName('drawn')[0]?.startTime);
	const inverted = await page.evaluate(() => new Promise(resolve => {
		const start = performance.now();

		document.querySelector('#direction :last-child').click();
		requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - start)));
	}));

	console.log(await drawn.jsonValue() / 1000, inverted / 1000);
} finally {
	await browser.close();
}
