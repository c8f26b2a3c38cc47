// speedscope.mjs FILE: opens a profile in speedscope, and prints "SELF NAME" for each row of its table.
import { launch, openPage } from './browser.mjs';

const viewer = new URL('../../build-aux/js/node_modules/speedscope/dist/release/index.html', import.meta.url);
const browser = await launch();
try {
	const page = await openPage(browser, 1400, 1200);
	await page.goto(viewer.href);
	await (await page.waitForSelector('input[type=file]')).uploadFile(process.argv[2]);
	await page.locator('::-p-text(Sandwich)').click();
	await page.waitForSelector('tr:has(td)');
	const rows = await page.$$eval('tr:has(td)', all => all.map(row => [...row.cells].map(cell => cell.textContent)));
	for (const [, self, name] of rows)
		console.log(self.replace(/,| .*/g, ''), name);
} finally {
	await browser.close();
}
