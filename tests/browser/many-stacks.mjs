// many-stacks.mjs SAMPLES FUNCTIONS: rows for mksession, the same on every run. Each sample is a
// random walk down a call graph in which a few calls are common, so most stacks are seen once.
import { writeSync } from 'node:fs';

const [sampleCount, functionCount] = process.argv.slice(2).map(Number);
const IMAGES = ['', '', '/lib/libstore.so!', '/lib/libparse.so!'];
const WINDOWS = 100;
let seed = 1;

function random() {
	seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0;
	return seed / 2 ** 32;
}

function stack() {
	const frames = ['main'];

	for (let at = 0, depth = 0; depth < 8 || (depth < 60 && random() < 0.93); depth++) {
		let call = 0;

		while (random() < 0.25)
			call++;
		at = (at * 7 + call * 7919 + 1) % functionCount;
		frames.push(`${IMAGES[at % IMAGES.length]}service::Worker::step_${at}`);
	}
	return `${frames.join(' ')}+${4 * Math.floor(16 * random() ** 3)}`;
}

for (let window = 0; window < WINDOWS; window++) {
	const rows = [`window ${1700000000 + 10 * window} 10`, `app /bin/service${window % 3}`];

	for (let i = 0; i < sampleCount / WINDOWS; i++)
		rows.push(`1 ${stack()}`);
	writeSync(1, `${rows.join('\n')}\n`);
}
