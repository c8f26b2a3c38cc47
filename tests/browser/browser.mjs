// Chromium, from PATH or OPLENS_CHROMIUM, driven by the playwright-core of build-aux/js.
import { execFileSync } from 'node:child_process';
import { createRequire } from 'node:module';

const require = createRequire(new URL('../../build-aux/js/', import.meta.url));

export function launch() {
	return require('playwright-core').chromium.launch({
		executablePath: process.env.OPLENS_CHROMIUM ??
			execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim(),
		args: ['--disable-gpu', '--disable-quic'],
	});
}
