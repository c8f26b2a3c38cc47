// compare.js CPUPROFILE ROOT < FOLDED: of the frames from the function ROOT inwards, prints the
// percentage whose name V8's own profiler saw too.
'use strict';
const fs = require('fs');

const frames = JSON.parse(fs.readFileSync(process.argv[2], 'utf8')).nodes.map((node) => node.callFrame);
const known = new Set(frames.map((frame) => frame.functionName || '(anonymous)'));
let seen = 0, all = 0;
for (const line of fs.readFileSync(0, 'utf8').trim().split('\n')) {
	const end = line.lastIndexOf(' '), count = Number(line.slice(end));
	if (!line.includes(process.argv[3])) continue;
	for (const name of line.slice(line.indexOf(process.argv[3]), end).split(';')) {
		all += count;
		if (known.has(name)) seen += count;
	}
}
console.log((100 * seen) / all);
