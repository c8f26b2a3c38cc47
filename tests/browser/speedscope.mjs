// speedscope.mjs FILE: opens a profile in speedscope, and prints "SELF NAME" for each row of its table.
import { launch } from './browser.mjs';

const viewer = new URL('../../build-aux/js/node_modules/speedscope/dist/release/index.html', import.meta.url);
const browser = await launch();
try {
	const page = await browser.newPage({ viewport: { width: 1400, height: 1200 } });
	await page.goto(viewer.href);
	await page.setInputFiles('input[type=file]', process.argv[2]);
	await page.getByText('Sandwich').click();
	const rows = page.locator('tr:has(td)');
	await rows.first().waitFor();
	for (const row of await rows.all()) {
		const [, self, name] = await row.locator('td').allTextContents();
		console.log(self.replace(/,| .*/g, ''), name);
	}
} finally {
	await browser.close();
}
