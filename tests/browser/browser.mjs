// A browser from PATH, driven by the puppeteer-core of build-aux/js. OPLENS_BROWSER chooses chromium
// or firefox, and OPLENS_CHROMIUM and OPLENS_FIREFOX name their programs. Neither uses a proxy or
// can look up a name, so nothing that they do in the background leaves the machine.
import { execFileSync } from 'node:child_process';
import { createRequire } from 'node:module';

const require = createRequire(new URL('../../build-aux/js/', import.meta.url));

export const isFirefox = process.env.OPLENS_BROWSER === 'firefox';

const find = program => execFileSync('sh', ['-c', 'command -v "$0"', program], { encoding: 'utf8' }).trim();

export function launch() {
	const puppeteer = require('puppeteer-core'), timeout = 120e3;

	if (isFirefox)
		return puppeteer.launch({
			timeout,
			browser: 'firefox',
			executablePath: find(process.env.OPLENS_FIREFOX ?? 'firefox-esr'),
			extraPrefsFirefox: {
				'network.dns.disabled': true,
				'network.trr.mode': 5,
				'network.proxy.type': 0,
				'network.captive-portal-service.enabled': false,
				'network.connectivity-service.enabled': false,
				// Each test loads a page, and a process for each would be most of the cost.
				'dom.ipc.keepProcessesAlive.file': 1,
				'dom.ipc.processPrelaunch.enabled': false,
			},
		});
	return puppeteer.launch({
		timeout,
		executablePath: find(process.env.OPLENS_CHROMIUM ?? 'chromium'),
		args: ['--no-sandbox', '--disable-gpu', '--disable-quic', '--no-proxy-server', '--disable-component-update',
			'--host-resolver-rules=MAP * ~NOTFOUND'],
	});
}

export async function openPage(browser, width, height) {
	const page = await browser.newPage();

	page.setDefaultTimeout(120e3);
	await page.setViewport({ width, height });
	return page;
}
