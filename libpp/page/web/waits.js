/* Wall time: whose time a wait is, and what the threads were doing. A state is a place in STATES. */

/** By a series' `time`: its button, and what follows an amount of it. */
const TIMES = {
	'': { label: '', of: '' },
	cpu: { label: 'CPU time', of: 'of CPU' },
	wall: { label: 'Wall time', of: 'of wall time' },
	waits: { label: 'Waits', of: 'off the CPU' },
	idle: { label: 'With idle threads', of: 'with idle threads' },
};

const WAIT_MEANINGS = [
	'waiting for a lock, a timer or another program',
	'waiting in the kernel, mostly for a disk',
	'ready to run, while the CPUs were taken or a quota was used up',
];

/** @param {number} series */
function hasWaits(series) {
	return !['', 'cpu'].includes(DATA.series[series].time);
}

/** @param {number} node */
function stateOf(node) {
	return NODES.wait[node] && FRAMES.kind[NODES.frame[NODES.wait[node]]] - KIND_OTHER;
}

/**
 * The frame whose self a node's samples are. Folded ones count where they were set aside.
 * @param {number} node
 */
function ownFrame(node) {
	return NODES.frame[NODES.wait[node] && !NODES.isFolded[node] ? NODES.parent[NODES.wait[node]] : node];
}

/**
 * The periods of a whole series, by state.
 * @param {number} series
 */
function sumStates(series) {
	const periods = STATES.map(() => 0);

	for (let row = 0; row < ROWS.count; row++)
		if (Math.floor(ROWS.cell[row] / DATA.slots.length) === series && !NODES.isFolded[ROWS.node[row]])
			periods[stateOf(ROWS.node[row])] += ROWS.period[row];
	return periods;
}

/** @type {WeakMap<Sums, Record<Listed, Float64Array>>} */
const KNOWN_STATES = new WeakMap();

/** @param {Sums} sums */
function splitByState(sums) {
	const frames = new Float64Array(FRAMES.count * STATES.length);
	const images = new Float64Array(DATA.images.length * STATES.length);
	const processes = new Float64Array(DATA.processes.length * STATES.length);

	for (let row = 0; processes.length && row < ROWS.count; row++)
		if (sums.holdsRow(row) && !NODES.isFolded[ROWS.node[row]])
			processes[ROWS.process[row] * STATES.length + stateOf(ROWS.node[row])] += ROWS.period[row];
	for (let node = 1; node < NODES.count; node++) {
		const period = NODES.isFolded[node] ? 0 : sums.self.period[node];
		const frame = ownFrame(node), state = stateOf(node);

		frames[frame * STATES.length + state] += period;
		frames[NODES.group[node] * STATES.length + state] += period;
		if (FRAMES.image[frame] >= 0)
			images[FRAMES.image[frame] * STATES.length + state] += period;
	}
	KNOWN_STATES.set(sums, { frames, images, processes });
	return { frames, images, processes };
}

/**
 * By state: the self of a function or an image, or all of a group or a process.
 * @param {Sums} sums
 * @param {Listed} table
 * @param {number} id
 */
function statesOf(sums, table, id) {
	return [...(KNOWN_STATES.get(sums) ?? splitByState(sums))[table]
		.subarray(id * STATES.length, (id + 1) * STATES.length)];
}

/**
 * As "asleep", or "10% on a CPU, 90% asleep".
 * @param {number[]} periods by state
 */
function describeStates(periods) {
	const whole = periods.reduce((a, b) => a + b, 0);

	return STATES.flatMap((name, state) => {
		const percent = 100 * periods[state] / whole;

		return percent === 100 ? name : percent ? `${percent < 0.5 ? '<1' : percent.toFixed(0)}% ${name}` : [];
	}).join(', ');
}

/**
 * The table's column of states: a bar of their shares, and the name of the largest.
 * @param {Scene} scene
 * @returns {Column}
 */
function makeStateColumn({ palette }) {
	const largest = (/** @type {Entry} */ { states }) =>
		states.some(Boolean) ? STATES[states.indexOf(Math.max(...states))] : '';

	return {
		key: 'state', title: 'State', width: WIDTHS.states, isNumber: false, spare: 3, value: largest,
		cell: entry => {
			const cell = make('td.quiet', make('span.states', ...entry.states.map((period, state) => {
				const part = make('span');

				part.style.background = palette.state(state);
				part.style.flexGrow = String(period);
				return part;
			})), largest(entry));

			cell.title = describeStates(entry.states);
			return cell;
		},
	};
}
