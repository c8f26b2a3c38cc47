// shares.js LOG: runs for ever, and keeps in LOG the percentage of its CPU time that heavy() took.
'use strict';
const fs = require('fs');

function mix(value) {
	return (Math.imul(value, 1103515245) + 12345) ^ (value >>> 7);
}

function spin(count) {
	let value = 1;
	for (let i = 0; i < count; i++) value = mix(value);
	return value;
}

function heavy() {
	return spin(3e6 + Math.random() * 1e6);
}

class Worker {
	light() {
		return spin(1e6 + Math.random() * 1e6);
	}
}

function cpuTime() {
	const { user, system } = process.cpuUsage();
	return user + system;
}

function main(log) {
	const worker = new Worker();
	let inHeavy = 0, inAll = 0, sum = 0;
	for (let round = 1; sum !== 0.5; round++) {
		const start = cpuTime();
		sum ^= heavy();
		const middle = cpuTime();
		sum ^= worker.light();
		inHeavy += middle - start;
		inAll += cpuTime() - start;
		if (round % 20 === 0) {
			fs.writeFileSync(`${log}.new`, `${(100 * inHeavy) / inAll}\n`);
			fs.renameSync(`${log}.new`, log);
		}
	}
}

main(process.argv[2]);
