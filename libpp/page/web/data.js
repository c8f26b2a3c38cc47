/*
 * The profile, as libpp/page/data.c writes it. Nothing here changes once it is read. A frame is a
 * function, or stands for one in the tree; a node is a frame with all its callers; a series is one
 * event on one side of a difference; a run is one session of such a side; a cell is a series and a
 * slot of time, as one number.
 * A folded sample is there twice: at the folded node where its stack was cut short, and aside, at
 * the function in which it fell.
 * A wait's stack has a frame for its kind, just under the function that it counts for.
 */

/**
 * @typedef {object} Series
 * @property {string} event
 * @property {string} requested the event that it stands in for
 * @property {number} unitMask
 * @property {boolean} isClock
 * @property {''|'cpu'|'wall'|'waits'|'idle'} time the last is one of the two before, with idle threads
 * @property {number} samples
 * @property {number} period
 * @property {number} usualPeriod
 * @property {number} lost
 * @property {number} due
 * @property {number} unnamed
 * @property {number} truncated
 * @property {number} folded
 *
 * @typedef {object} Listing
 * @property {number} frame
 * @property {string} codeProblem
 * @property {string} sourceProblem
 * @property {[index: number, line: number, text: string, file?: string][]} lines
 * @property {[index: number, address: string, text: string, line: number, gap: number,
 *   ...passedLines: number[]][]} instructions
 * @property {number} instructionCount with those that were left out
 * @property {string} hits digits: an instruction, a group, a cell and an amount, many times
 * @property {string} [calls] likewise, as hits.h explains; absent without stacks, or without room
 * @property {string} [repeats] likewise, but by line
 *
 * @typedef {object} Stat
 * @property {string} heading
 * @property {string} name of a counter or an image
 * @property {boolean} isImage
 * @property {string} description
 * @property {number} value
 * @property {number} whole
 *
 * @typedef {{scale: number, runs: {run: number, scale: number}[]}} SideScale
 * @typedef {{unit: string, isOfShares: boolean, isExact: boolean, old: SideScale, now: SideScale}} Scale as pp_scale
 *
 * @typedef {object} PageData
 * @property {string} title
 * @property {string} grouping
 * @property {boolean} hasStacks
 * @property {boolean} hasArcs
 * @property {boolean} isFleet
 * @property {boolean} startsInWall
 * @property {boolean} inverted
 * @property {boolean} coarsened whether slots were joined to save space
 * @property {string[]} processes none in a difference, and where they are the groups
 * @property {boolean} lacksProcesses whether they were left out to save space
 * @property {number} droppedNames
 * @property {number} foldedBelow percent
 * @property {number} zoneOffset seconds
 * @property {Series[]} series for each event the new side, and then any old one
 * @property {{command: string, idle: string, preamble: string[], stats: Stat[]}[]} sides
 * @property {{whole: Scale, rate: Scale}[]} scales by event; none unless it is a difference
 * @property {{start: number, end: number, on: number}[]} slots milliseconds
 * @property {{kind: number, name: string, path: string}[]} images
 * @property {string[]} names by frame
 * @property {string} frames digits
 * @property {number} nodeCount
 * @property {string} nodes digits
 * @property {number} runCount
 * @property {number} rowCount
 * @property {string} rows digits
 * @property {string[]} totals digits, by series; none unless stacks were folded
 * @property {Listing[]} listings
 */

/** Of code, and then of wait: the kind of a state is KIND_OTHER and its number. */
const KINDS = ['program', 'library', 'kernel', 'script/JIT', 'other', 'asleep', 'uninterruptible', 'waiting for a CPU'];
const KIND_OTHER = 4;
const STATES = ['on a CPU', ...KINDS.slice(KIND_OTHER + 1)];
const ROLE = {
	all: 0, group: 1, image: 2, truncated: 3, folded: 4, aside: 5, wait: 6, others: 7, function: 8, inlined: 9,
};

const DIGIT_VALUES = new Uint8Array(128);
[...'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_'].forEach((digit, value) => {
	DIGIT_VALUES[digit.charCodeAt(0)] = value;
});

class DigitReader {
	/** @param {string} text */
	constructor(text) {
		this.text = text;
		this.at = 0;
		this.cell = 0;
		this.run = 0;
		this.process = 0;
		this.samples = 0;
		this.period = 0;
	}

	next() {
		for (let value = 0, scale = 1; ; scale *= 32) {
			const digit = DIGIT_VALUES[this.text.charCodeAt(this.at++)];

			value += (digit & 31) * scale;
			if (!(digit & 32))
				return value;
		}
	}

	/**
	 * Reads an amount into `samples` and `period`.
	 * @param {number} series
	 */
	nextAmount(series) {
		const doubled = this.next();

		this.samples = Math.floor(doubled / 2);
		this.period = doubled % 2 ? this.next() : this.samples * DATA.series[series].usualPeriod;
	}

	/** Reads `cell`, `run` or `process`, and then their amount. */
	nextCell() {
		const both = this.next(), parts = DATA.processes.length || DATA.runCount;

		this[DATA.processes.length ? 'process' : 'run'] = both % parts;
		this.cell = Math.floor(both / parts);
		this.nextAmount(Math.floor(this.cell / DATA.slots.length));
	}
}

function readFrames() {
	const count = DATA.names.length, reader = new DigitReader(DATA.frames);
	const frames = {
		count,
		role: new Uint8Array(count),
		isPartial: new Uint8Array(count),
		image: new Int32Array(count),
		kind: new Uint8Array(count),
	};

	for (let id = 0; id < count; id++) {
		const doubled = reader.next();

		frames.role[id] = doubled >> 1;
		frames.isPartial[id] = doubled & 1;

		const number = reader.next(), isWait = frames.role[id] === ROLE.wait;

		frames.image[id] = isWait ? -1 : number - 1;
		frames.kind[id] = frames.image[id] < 0 ? KIND_OTHER + number : DATA.images[frames.image[id]].kind;
	}
	return frames;
}

/** Node 0 is everything, and is no child: so 0 also ends a list of children. */
function readNodes() {
	const count = DATA.nodeCount, reader = new DigitReader(DATA.nodes);
	const column = () => new Int32Array(count);
	const nodes = {
		count, parent: column(), frame: column(), group: column(), firstChild: column(), next: column(),
		isAside: new Uint8Array(count), isFolded: new Uint8Array(count),
		/** The node of the kind of wait that it is, or lies under; else 0. */
		wait: column(),
	};

	for (let id = 1; id < count; id++) {
		const parent = nodes.parent[id] = id - reader.next();

		nodes.frame[id] = reader.next();
		nodes.group[id] = parent ? nodes.group[parent] : nodes.frame[id];
		nodes.isFolded[id] = Number(FRAMES.role[nodes.frame[id]] === ROLE.folded);
		nodes.isAside[id] = nodes.isAside[parent] | Number(FRAMES.role[nodes.frame[id]] === ROLE.aside);
		nodes.wait[id] = FRAMES.role[nodes.frame[id]] === ROLE.wait ? id : nodes.wait[parent];
		nodes.next[id] = nodes.firstChild[parent];
		nodes.firstChild[parent] = id;
	}
	return nodes;
}

function readRows() {
	const count = DATA.rowCount, reader = new DigitReader(DATA.rows);
	const rows = {
		count,
		node: new Int32Array(count),
		cell: new Int32Array(count),
		run: new Int32Array(count),
		process: new Uint8Array(count),
		samples: new Float64Array(count),
		period: new Float64Array(count),
	};

	for (let node = 0, row = 0; node < DATA.nodeCount; node++) {
		for (let left = reader.next(); left; left--, row++) {
			reader.nextCell();
			rows.node[row] = node;
			rows.cell[row] = reader.cell;
			rows.run[row] = reader.run;
			rows.process[row] = reader.process;
			rows.samples[row] = reader.samples;
			rows.period[row] = reader.period;
		}
	}
	return rows;
}

/** @type {PageData} */
const DATA = JSON.parse(byId('data').textContent ?? '');
const IS_DIFFERENCE = DATA.sides.length > 1;
const EVENT_COUNT = DATA.series.length / DATA.sides.length;
const FRAMES = readFrames();
const NODES = readNodes();
const ROWS = readRows();
const HAS_SEVERAL_GROUPS = NODES.next[NODES.firstChild[0]] > 0;
/** The tabs of the table. Groups that are images need none of their own. */
const TABS = [
	{ by: 'symbol', noun: 'Symbol' },
	{ by: 'image', noun: 'Image' },
	...(DATA.grouping === 'Image' ? [] : [{ by: 'group', noun: DATA.grouping }]),
	...(DATA.processes.length ? [{ by: 'process', noun: 'Process' }] : []),
];

/** @param {number} frame */
function isFunction(frame) {
	return FRAMES.role[frame] >= ROLE.others;
}

/**
 * Where a frame is, or what it stands for.
 * @param {number} frame
 */
function describeFrame(frame) {
	const image = DATA.images[FRAMES.image[frame]];

	switch (FRAMES.role[frame]) {
	case ROLE.all: return 'every sample that is chosen';
	case ROLE.group: return DATA.grouping.toLowerCase();
	case ROLE.truncated: return 'the callers above these are not known';
	case ROLE.folded: return 'rare branches, folded away';
	case ROLE.aside: return 'rare callers, folded away';
	case ROLE.wait: return WAIT_MEANINGS[FRAMES.kind[frame] - KIND_OTHER - 1];
	case ROLE.others: return `rare functions of ${image.name}, folded into one`;
	case ROLE.inlined: return `inlined in ${image.name} (${KINDS[image.kind]})`;
	default: return `${image.name} (${KINDS[image.kind]})`;
	}
}
