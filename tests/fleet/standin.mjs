// A server on loopback for the tests. It writes its port to ./port, and a line of JSON for each
// request to ./requests and each connection to ./connections. By default it stands in for
// Pyroscope's /ingest, with the default limits and that server's answers.
//
//   --answers=A,B,...  what the first requests get: a status, "hang", "echo", "pass", or the 422 of
//                      an "outage" or of an "invalid" profile
//   --tls=NAME         speaks HTTPS, with NAME.key and NAME.pem
//   --relay=URL        passes requests on to a ClickHouse
//   --on=TEXT --do=X   the first relayed request whose query holds TEXT is passed on "twice", is
//                      "unanswered" once it has been passed on, or is to "wait" for ./go
import fs from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { Buffer } from 'node:buffer';
import { setTimeout as sleep } from 'node:timers/promises';
import { URL } from 'node:url';
import { parseArgs } from 'node:util';
import { gunzipSync } from 'node:zlib';

const names = ['answers', 'tls', 'relay', 'on', 'do'];
const { values: options } = parseArgs({
	options: Object.fromEntries(names.map((name) => [name, { type: 'string' }])),
});
const answers = options.answers?.split(',') ?? [];
const MINUTE_MS = 60000;
const [BURST, BYTES_PER_MS] = [2 << 20, (4 << 20) / 1000];
const limiter = { bytes: BURST, ms: Date.now() };

class Refusal extends Error {
	constructor(status, text) {
		super(JSON.stringify({ code: 'unknown', message: `pushing IngestInput-pprof failed ${text}` }));
		this.status = status;
	}
}

const invalid = (text) => new Refusal(422, `invalid_argument: ${text}`);

function limitRate(size) {
	limiter.bytes = Math.min(BURST, limiter.bytes + (Date.now() - limiter.ms) * BYTES_PER_MS);
	limiter.ms = Date.now();
	if (size > limiter.bytes) throw new Refusal(429, 'resource_exhausted: push rate limit exceeded');
	limiter.bytes -= size;
}

// The profile type that Grafana lists: a name that follows from the sample types, then those.
function profileType(types, periodType) {
	const name = types.some((type) => type.includes('cpu')) ? 'process_cpu' : types.at(-1).split('/')[0];
	return [name, types.at(-1), periodType].join(':').replaceAll('/', ':');
}

function varint(cursor) {
	let value = 0n;
	for (let shift = 0n; ; shift += 7n) {
		const byte = cursor.bytes.readUInt8(cursor.at++);
		value |= BigInt(byte & 127) << shift;
		if (byte < 128) return value;
	}
}

// A protobuf message, as a function from a field's number to its values.
function decode(bytes) {
	const fields = new Map();
	for (const cursor = { bytes, at: 0 }; cursor.at < bytes.length; ) {
		const tag = Number(varint(cursor));
		let value = varint(cursor);
		if (tag % 8 === 2) value = bytes.subarray(cursor.at, (cursor.at += Number(value)));
		else if (tag % 8) throw new Error('an unknown wire type');
		if (!fields.has(tag >> 3)) fields.set(tag >> 3, []);
		fields.get(tag >> 3).push(value);
	}
	return (number) => fields.get(number) ?? [];
}

function numbers(values) {
	return values.flatMap((bytes) => {
		if (typeof bytes === 'bigint') return [Number(bytes)];
		const list = [];
		for (const cursor = { bytes, at: 0 }; cursor.at < bytes.length; )
			list.push(Number(varint(cursor)));
		return list;
	});
}

function byId(messages) {
	return new Map(messages.map(decode).map((message) => [Number(message(1)[0]), message]));
}

function parseName(name) {
	const [, service, list] = /^([\w.-]+)\{([^{}]*)\}$/.exec(name) ?? [];
	const pairs = (list ?? '').split(',').map((label) => /^([a-zA-Z_]\w*)=(.+)$/.exec(label));
	if (!service || pairs.includes(null) || pairs.length + 4 > 30) throw new Error('a bad name');
	return { service, labels: Object.fromEntries(pairs.map((pair) => pair.slice(1))) };
}

function ingest(url, body) {
	if (!url.pathname.endsWith('/ingest') || url.searchParams.get('format') !== 'pprof')
		throw new Error('not pprof for /ingest');
	const plain = gunzipSync(body);
	const profile = decode(plain);
	const text = (message, field) => profile(6)[Number(message(field)[0] ?? 0)].toString();
	const types = profile(1).map(decode).map((type) => `${text(type, 1)}/${text(type, 2)}`);
	const [locations, functions] = [byId(profile(4)), byId(profile(5))];
	const nameAt = (id) => text(functions.get(Number(decode(locations.get(id)(4)[0])(1)[0])), 2);
	const ms = Number(profile(9)[0] / 1000000n);
	const stacks = {};
	const periodType = decode(profile(11)[0]);
	let [samples, value] = [0, 0];
	limitRate(plain.length + url.searchParams.get('name').length);
	if (profile(2).length > 16000) throw invalid('exceeds the samples count limit');
	if (types.join().includes('-')) throw invalid('sample type contains -');
	if (ms < Date.now() - 60 * MINUTE_MS || ms > Date.now() + 10 * MINUTE_MS)
		throw invalid('the profile is outside of ingestion window');
	for (const sample of profile(2).map(decode)) {
		const stack = numbers(sample(1)).reverse().map(nameAt).join(';').slice(0, 100);
		stacks[stack] = (stacks[stack] ?? 0) + numbers(sample(2))[0];
		samples += numbers(sample(2))[0];
		value += numbers(sample(2))[1];
	}
	const type = profileType(types, `${text(periodType, 1)}/${text(periodType, 2)}`);
	return { ...parseName(url.searchParams.get('name')), types, type, ms, samples, value, stacks };
}

function pass(request, body) {
	return new Promise((resolve, reject) => {
		const settings = { method: 'POST', headers: request.headers, agent: false };
		http.request(options.relay + request.url, settings, async (answer) =>
			resolve([answer.statusCode, Buffer.concat(await answer.toArray())]),
		)
			.on('error', reject)
			.end(body);
	});
}

async function relay(request, url, body) {
	const action = options.on && url.searchParams.get('query').includes(options.on) && options.do;
	if (action) options.on = undefined;
	if (action === 'twice') await pass(request, body);
	if (action === 'wait') fs.writeFileSync('waiting', '');
	while (action === 'wait' && !fs.existsSync('go')) await sleep(10);
	const answer = await pass(request, body);
	if (action === 'unanswered') request.socket.destroy();
	return answer;
}

async function serve(request, response) {
	const body = Buffer.concat(await request.toArray());
	const url = new URL(request.url, 'http://127.0.0.1');
	const scripted = answers.shift() ?? 'pass';
	const note = { path: url.pathname, query: url.searchParams.get('query'), ...request.headers };
	let [status, answer] = [Number(scripted) || 200, ''];
	try {
		if (scripted === 'echo') {
			const plain = Buffer.from(request.headers.authorization.slice(6), 'base64');
			[status, answer] = [400, `${request.headers.authorization} is ${plain}`];
		} else if (scripted === 'outage') {
			throw new Refusal(422, 'at least 1 live replicas required, could only find 0');
		} else if (scripted === 'invalid') {
			throw invalid('the profile exceeds the size limit');
		} else if (scripted === 'pass' && options.relay) {
			[status, answer] = await relay(request, url, body);
		} else if (scripted === 'pass') {
			Object.assign(note, ingest(url, body));
		}
	} catch (error) {
		[status, answer] = [error.status ?? 400, error.message];
	}
	fs.appendFileSync('requests', `${JSON.stringify({ ...note, status })}\n`);
	if (scripted !== 'hang') response.writeHead(status, { location: '/elsewhere' }).end(answer);
}

const read = (suffix) => fs.readFileSync(`${options.tls}.${suffix}`);
const server = options.tls
	? https.createServer({ key: read('key'), cert: read('pem') }, serve)
	: http.createServer(serve);
server.on('connection', () => fs.appendFileSync('connections', '\n'));
// As a proxy, it notes a tunnel and opens none.
server.on('connect', (request, socket) => {
	fs.appendFileSync('requests', `${JSON.stringify({ tunnel: request.url, ...request.headers })}\n`);
	socket.end('HTTP/1.1 502 Bad Gateway\r\n\r\n');
});
server.listen(0, '127.0.0.1', () => fs.writeFileSync('port', `${server.address().port}`));
