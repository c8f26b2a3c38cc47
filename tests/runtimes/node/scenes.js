// scenes.js SCENE SECONDS: spends so much CPU time in one of the scenes below.
'use strict';
const crypto = require('crypto');
const vm = require('vm');
const { Worker, isMainThread, workerData } = require('worker_threads');

function repeat(seconds, action) {
	const start = process.cpuUsage();
	for (let used; (used = process.cpuUsage(start)), used.user + used.system < seconds * 1e6; ) action();
}

function inner(value) {
	for (let i = 0; i < 200; i++) value = (Math.imul(value, 69069) + i) | 0; // line of inner
	return value;
}

function middle(value) {
	value += 1;
	return inner(value) ^ 1; // line of middle
}

function outer(count = 1000) {
	let value = 0;
	for (let i = 0; i < count; i++) {
		value = middle(value); // line of outer
	}
	return value;
}

function größe_函数() {
	return outer();
}

function* generator() {
	for (;;) yield outer();
}

async function task(seconds) {
	await null;
	repeat(seconds, outer);
}

function compare(a, b) {
	return outer(5) * 0 + a - b;
}

function inThread(seconds) {
	repeat(seconds, outer);
}

function descend(depth) {
	return depth ? descend(depth - 1) + 1 : outer();
}

// With --allow-natives-syntax. The frame of both() is deoptimized while it is in the call of first().
function deoptimized(seconds) {
	const [prepare, optimize, keepApart, deoptimize] = ['PrepareFunctionForOptimization',
		'OptimizeFunctionOnNextCall', 'NeverOptimizeFunction', 'DeoptimizeFunction']
		.map((name) => new Function('f', `%${name}(f)`));
	let time = 0;
	function works() {
		if (time) deoptimize(both);
		repeat(time, outer);
	}
	function rests() {}
	function first() { works(); return 1; }
	function last(count) { while (count--) rests(); return 2; }
	function both() { return first() + last(3); }
	[works, rests].forEach(keepApart);
	[first, last, both].forEach(prepare);
	for (let i = 0; i < 20; i++) both();
	optimize(both);
	both();
	time = seconds;
	both();
}

const scenes = {
	deoptimized,
	nested: (seconds) => repeat(seconds, outer),
	async mixed(seconds) {
		const part = seconds / 6, values = generator();
		repeat(part, größe_函数);
		repeat(part, () => values.next());
		repeat(part, function sorts() { Array.from({ length: 99 }, Math.random).sort(compare); });
		repeat(part, function matches() { /(a|b)*c/.test('ab'.repeat(300)); });
		await task(part);
		new Worker(__filename, { workerData: part * 1.5 });
	},
	// The collector frees and moves closures, functions and code all the time.
	churn(seconds) {
		let serial = 0;
		repeat(seconds, () => {
			for (const side of ['left', 'right']) {
				const make = vm.runInThisContext(
					`(call) => function made_${side}() { for (let i = 0; i < 3e4; i++) call(i); } // ${serial++}`);
				const work = side === 'left' ? function leftWork(i) { return [i, () => i]; } :
					function rightWork(i) { return [() => i, i]; };
				make(work)();
			}
			if (serial % 64 === 0) global.gc();
		});
	},
	deep: (seconds) => repeat(seconds, () => descend(600)),
	// Its C code uses the frame pointer's register for data.
	hashes: (seconds) => repeat(seconds, function hash() { crypto.pbkdf2Sync('a', 'b', 5000, 32, 'sha512'); }),
};

if (isMainThread) scenes[process.argv[2]](Number(process.argv[3]));
else inThread(workerData);
// The last samples are named while the process still lives.
setTimeout(() => {}, 300);
