/* The samples of one series in a span, a group and a process, summed by node, frame, image and process. */

/** Amounts by id. Shares follow the period. */
class Amounts {
	/** @param {number} count */
	constructor(count) {
		this.samples = new Float64Array(count);
		this.period = new Float64Array(count);
		/** The periods again, by id and run; empty unless a side has several. */
		this.runs = new Float64Array(DATA.runCount > 1 ? count * DATA.runCount : 0);
	}

	/**
	 * @param {number} id
	 * @param {Amounts} other
	 * @param {number} otherId
	 */
	add(id, other, otherId) {
		this.samples[id] += other.samples[otherId];
		this.period[id] += other.period[otherId];
		for (let run = 0; this.runs.length && run < DATA.runCount; run++)
			this.runs[id * DATA.runCount + run] += other.runs[otherId * DATA.runCount + run];
	}

	/**
	 * @param {number} id
	 * @param {number} row of ROWS
	 */
	addRow(id, row) {
		this.samples[id] += ROWS.samples[row];
		this.period[id] += ROWS.period[row];
		if (this.runs.length)
			this.runs[id * DATA.runCount + ROWS.run[row]] += ROWS.period[row];
	}

	/**
	 * Adds what the reader has just read.
	 * @param {number} id
	 * @param {DigitReader} reader
	 */
	take(id, reader) {
		this.samples[id] += reader.samples;
		this.period[id] += reader.period;
	}
}

/**
 * What one side has of something. Its share is of all that is chosen, and `runs` are periods.
 * @typedef {{samples: number, period: number, share: number, runs?: Float64Array}} Part
 */

/** @type {Part} */
const NO_PART = { samples: 0, period: 0, share: 0 };

/**
 * Calls `visit` for each node with samples whose key no caller of it has, so that a recursive
 * function's samples count once.
 * @param {Amounts} totals by node
 * @param {number} keyCount
 * @param {(node: number) => number} keyOf negative for none
 * @param {(node: number, key: number) => void} visit
 */
function visitOutermost(totals, keyCount, keyOf, visit) {
	const depths = new Int32Array(keyCount);

	for (let node = NODES.firstChild[0], isEntering = true; node;) {
		const key = totals.samples[node] ? keyOf(node) : -1;

		if (isEntering && key >= 0 && !depths[key]++)
			visit(node, key);
		if (isEntering && totals.samples[node] && NODES.firstChild[node]) {
			node = NODES.firstChild[node];
			continue;
		}
		if (key >= 0)
			depths[key]--;
		isEntering = NODES.next[node] !== 0;
		node = isEntering ? NODES.next[node] : NODES.parent[node];
	}
}

class Sums {
	/**
	 * @param {number} series
	 * @param {{from: number, to: number, group: number, process: number}} choice
	 * @param {'inside'|'outside'} [side] of the span
	 */
	constructor(series, { from, to, group, process }, side = 'inside') {
		const slots = DATA.slots.length;

		this.series = series;
		this.group = group;
		this.process = process;
		this.isInside = side === 'inside';
		this.firstCell = series * slots + Math.max(from, 0);
		this.lastCell = series * slots + (from < 0 ? slots - 1 : to);
		this.self = new Amounts(NODES.count);
		this.total = new Amounts(NODES.count);
		this.frames = { self: new Amounts(FRAMES.count), total: new Amounts(FRAMES.count) };
		this.images = { self: new Amounts(DATA.images.length), total: new Amounts(DATA.images.length) };
		const processes = new Amounts(DATA.processes.length);

		this.processes = { self: processes, total: processes };
		/** By frame and by image: the one group that has it, 0 for none, or -1 for several. */
		this.frameGroups = new Int32Array(FRAMES.count);
		this.imageGroups = new Int32Array(DATA.images.length);
		/** Whether folding may have taken from the totals by frame and by image. */
		this.totalsAreShort = DATA.series[series].folded > 0;

		for (let row = 0; row < ROWS.count; row++) {
			if (!this.holdsRow(row))
				continue;
			this.self.addRow(ROWS.node[row], row);
			if (DATA.processes.length && !NODES.isAside[ROWS.node[row]])
				processes.addRow(ROWS.process[row], row);
		}
		this.sumNodes();
		this.sumTotals();
		if (this.totalsAreShort && from < 0 && group < 0 && process < 0)
			this.readTotals();
	}

	/**
	 * @param {number} cell
	 * @param {number} group
	 * @param {number} process
	 */
	holds(cell, group, process) {
		return (cell >= this.firstCell && cell <= this.lastCell) === this.isInside &&
			(this.isInside || Math.floor(cell / DATA.slots.length) === this.series) &&
			this.isOf(group, process);
	}

	/**
	 * @param {number} group
	 * @param {number} process
	 */
	isOf(group, process) {
		return (this.group < 0 || group === this.group) && (this.process < 0 || process === this.process);
	}

	/** @param {number} row of ROWS */
	holdsRow(row) {
		return this.holds(ROWS.cell[row], NODES.group[ROWS.node[row]], ROWS.process[row]);
	}

	sumNodes() {
		for (let node = NODES.count - 1; node; node--) {
			const frame = NODES.frame[node], image = FRAMES.image[frame], group = NODES.group[node];

			this.total.add(node, this.self, node);
			if (!this.total.samples[node])
				continue;
			if (FRAMES.role[frame] !== ROLE.aside)
				this.total.add(NODES.parent[node], this.total, node);
			this.frameGroups[frame] = (this.frameGroups[frame] || group) === group ? group : -1;
			if (image >= 0)
				this.imageGroups[image] = (this.imageGroups[image] || group) === group ? group : -1;
			this.addOwn(node);
		}
	}

	/** @param {number} node whose samples go to the function that they count for */
	addOwn(node) {
		const frame = ownFrame(node), image = FRAMES.image[frame];

		this.frames.self.add(frame, this.self, node);
		if (image >= 0)
			this.images.self.add(image, this.self, node);
		/* An application's own samples are those in its program. */
		if (FRAMES.kind[frame] === KINDS.indexOf('program'))
			this.frames.self.add(NODES.group[node], this.self, node);
	}

	sumTotals() {
		visitOutermost(this.total, FRAMES.count, node => NODES.isAside[node] ? -1 : NODES.frame[node],
			(node, frame) => this.frames.total.add(frame, this.total, node));
		visitOutermost(this.total, DATA.images.length,
			node => NODES.isAside[node] ? -1 : FRAMES.image[NODES.frame[node]],
			(node, image) => this.images.total.add(image, this.total, node));
		/* Folding may have hidden more of a total than of self, which is exact. */
		for (const { self, total } of [this.frames, this.images]) {
			self.period.forEach((period, id) => {
				total.period[id] = Math.max(total.period[id], period);
				total.samples[id] = Math.max(total.samples[id], self.samples[id]);
			});
		}
	}

	/** The totals as they were before folding. Those by run stay short. */
	readTotals() {
		const reader = new DigitReader(DATA.totals[this.series]);

		for (const { total } of [this.frames, this.images]) {
			for (let id = 0; id < total.samples.length; id++) {
				reader.nextAmount(this.series);
				total.samples[id] = reader.samples;
				total.period[id] = reader.period;
			}
		}
		this.totalsAreShort = false;
	}

	get samples() {
		return this.total.samples[0];
	}

	/**
	 * @param {Amounts} amounts
	 * @param {number} id
	 * @returns {Part}
	 */
	part(amounts, id) {
		const period = amounts.period[id], first = id * DATA.runCount;

		return {
			samples: amounts.samples[id],
			period,
			share: period / this.total.period[0] || 0,
			runs: amounts.runs.length ? amounts.runs.subarray(first, first + DATA.runCount) : undefined,
		};
	}
}

/**
 * All that a series has.
 * @param {number} series
 * @returns {Part}
 */
function sumSeries(series) {
	const sum = new Amounts(1);

	for (let row = 0; row < ROWS.count; row++)
		if (Math.floor(ROWS.cell[row] / DATA.slots.length) === series && !NODES.isAside[ROWS.node[row]])
			sum.addRow(0, row);
	return { samples: sum.samples[0], period: sum.period[0], share: 1, runs: sum.runs };
}

/**
 * The nodes that a search found, or one of whose callers it did, and their sum. Of the two places
 * of the folded samples, it takes the one in which more was found.
 * @param {Uint8Array} found by frame
 * @param {Sums} sums
 */
function findNodes(found, sums) {
	const under = new Uint8Array(NODES.count), sum = new Amounts(1), { self } = sums;
	let folded = 0, aside = 0;

	for (let node = 1; node < NODES.count; node++) {
		under[node] = found[NODES.frame[node]] | under[NODES.parent[node]];

		const period = under[node] * self.period[node];

		if (NODES.isAside[node])
			aside += period;
		else if (NODES.isFolded[node])
			folded += period;
	}

	const leftOut = aside > folded ? NODES.isFolded : NODES.isAside;

	for (let node = 1; node < NODES.count; node++) {
		if (leftOut[node])
			under[node] = 0;
		else if (under[node])
			sum.add(0, self, node);
	}
	return { under, part: sums.part(sum, 0) };
}
