/* Numbers, times and names as they are shown. */

const NUMBER_FORMAT = new Intl.NumberFormat('en-US');
const COMPACT_FORMAT = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 3 });

/** @param {number} count */
function formatCount(count) {
	return NUMBER_FORMAT.format(count);
}

/** @param {string} noun */
function plural(noun) {
	return noun + (noun.endsWith('s') ? 'es' : 's');
}

/**
 * @param {number} count
 * @param {string} noun
 */
function formatMany(count, noun) {
	return `${formatCount(count)} ${count === 1 ? noun : plural(noun)}`;
}

/** @param {number} share from 0 to 1 */
function formatShare(share) {
	return share > 0 && share < 0.00005 ? '<0.01%' : `${(100 * share).toFixed(2)}%`;
}

/** @param {number} ms */
function formatDuration(ms) {
	/** @type {[number, string][]} */
	const units = [[86400e3, 'd'], [3600e3, 'h'], [60e3, 'min'], [1e3, 's']];
	const [size, unit] = units.find(([each]) => ms >= (each > 1e3 ? 2 * each : each)) ?? [1, 'ms'];

	return `${Number((ms / size).toPrecision(ms < 100 ? 2 : 3))} ${unit}`;
}

/**
 * @param {string} unit as pp_unit_name() has it
 * @param {number} value
 */
function formatQuantity(unit, value) {
	if (!value)
		return '0';
	if (unit === 'seconds')
		return formatDuration(1000 * value);
	if (unit === 'cpus' || unit === 'threads')
		return `${value < 0.00005 ? '<0.0001' : value.toFixed(value < 0.1 ? 4 : 2)} ${unit === 'cpus' ? 'CPUs' : unit}`;
	return COMPACT_FORMAT.format(value) + (unit === 'events' ? '' : '/s');
}

/**
 * The samples of CPU time and of waits differ in weight, so where they mix, the time says more.
 * @param {Sums} sums
 * @param {{samples: number, period: number}} amount
 */
function formatAmount({ series }, { samples, period }) {
	return hasWaits(series) ? formatDuration(period / 1e6) : formatMany(samples, 'sample');
}

/**
 * What shares are of, once that is not the whole profile: " of tool in the span", or "".
 * @param {View} view
 */
function formatBase({ group, process, from }) {
	const parts = [group >= 0 && DATA.names[group], DATA.processes[process], from >= 0 && 'the span'].filter(Boolean);

	return parts.length ? ` of ${parts.join(' in ')}` : '';
}

/**
 * As 2026-12-25 03:10:00, in the zone in which the page was written.
 * @param {number} ms since 1970
 */
function formatMoment(ms) {
	return new Date(ms + 1000 * DATA.zoneOffset).toISOString().slice(0, 19).replace('T', ' ');
}

/**
 * @param {number} first slot
 * @param {number} last slot
 */
function formatSpan(first, last) {
	const start = formatMoment(DATA.slots[first].start), end = formatMoment(DATA.slots[last].end);

	return start.slice(0, 10) === end.slice(0, 10) ?
		`${start.slice(11)} to ${end.slice(11)}` : `${start} to ${end}`;
}

/**
 * A name without its template arguments and parameters.
 * @param {string} name
 */
function shortName(name) {
	let short = '', depth = 0;

	for (const character of name.replaceAll('(anonymous namespace)::', '')) {
		if (character === '<' || character === '(')
			depth++;
		else if (character === '>' || character === ')')
			depth--;
		else if (!depth)
			short += character;
	}
	return depth || !short || /operator|^[^\w]|\s$/.test(short) ? name : short;
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {string} name
 * @param {number} width
 */
function fitName(pen, name, width) {
	if (name.length * 3 < width && pen.measureText(name).width <= width)
		return name;

	const short = shortName(name);
	const own = /^[\w:]+::(\w+::~?\w+)( const)?$/.exec(short)?.[1] ?? short;

	for (const whole of [short, own])
		if (whole.length * 3 < width && pen.measureText(whole).width <= width)
			return whole;
	for (let length = Math.min(own.length - 1, Math.floor(width / 5)); length > 1; length--)
		if (pen.measureText(`${own.slice(0, length)}…`).width <= width)
			return `${own.slice(0, length)}…`;
	return '';
}
