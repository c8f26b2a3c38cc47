/* The columns of the table, their cells, and which of them there is room for. */

/** In pixels. Names have `name` before any column that can be spared gets room. */
const WIDTHS = { name: 260, share: 72, quantity: 84, change: 106, place: 100, states: 176 };

/**
 * @typedef {object} Column
 * @property {string} key
 * @property {string} title
 * @property {number} width 0 shares what is left
 * @property {boolean} isNumber
 * @property {number} [spare] the highest is the first to give way to the names
 * @property {(entry: Entry) => number|string} value what it sorts by
 * @property {(entry: Entry) => HTMLElement} cell
 */

/**
 * @param {Part} part
 * @param {string} text
 */
function makeMeterCell(part, text) {
	const cell = make('td.number.meter', part.samples ? text : '');

	cell.style.setProperty('--share', String(part.share));
	cell.title = formatMany(part.samples, 'sample');
	return cell;
}

/**
 * With a star if it is beyond noise.
 * @param {Comparison} comparison
 * @param {Part} old
 * @param {Part} now
 */
function makeChangeCell(comparison, old, now) {
	const change = comparison.of(old, now);
	const cell = make(`td.number${styleOfChange(change)}`,
		change.size ? comparison.formatSize(change) + (change.isSure ? '*' : '\u2007') : '');

	cell.title = comparison.describe(change);
	return cell;
}

/**
 * @param {string} style
 * @param {string} text
 * @param {Node|string} [lead]
 */
function makeNameCell(style, text, lead = '') {
	const cell = make(`td${style}`, lead, text);

	cell.title = text;
	return cell;
}

/**
 * What stands before a name: the colour of its code or, in a difference, that it is gone or new.
 * @param {Scene} scene
 * @param {number} kind
 * @param {Part} old
 * @param {Part} now
 */
function makeNameLead({ comparison, palette }, kind, old, now) {
	const change = comparison?.of(old, now);

	if (!change)
		return kind === KIND_OTHER ? '' : makeSwatch(palette.mark(kind));
	return change.fate && make(`span.fate${styleOfChange(change)}`, change.fate);
}

/**
 * The share of self or total; in a difference, its new value and its change.
 * @param {Scene} scene
 * @param {'self'|'total'} key
 * @returns {Column[]}
 */
function listAmountColumns({ comparison }, key) {
	const title = key === 'self' ? 'Self' : 'Total', oldKey = key === 'self' ? 'oldSelf' : 'oldTotal';
	const format = (/** @type {Part} */ part) =>
		comparison?.format(comparison.scale.now.scale * part.period) ?? formatShare(part.share);
	const more = { cpus: 12, threads: 30 }[comparison?.scale.unit ?? ''] ?? 0;
	/** @type {Column} */
	const amount = {
		key, title, width: WIDTHS.share, isNumber: true,
		value: entry => entry[key].period,
		cell: entry => makeMeterCell(entry[key], (key === 'total' && entry.isShort ? '≥' : '') + format(entry[key])),
	};

	return !comparison ? [amount] : [{ ...amount, width: WIDTHS.quantity + more, spare: key === 'self' ? 1 : 2 }, {
		key: `${key}Change`, title: `${title} change`, width: WIDTHS.change + more, isNumber: true,
		value: entry => comparison.weight(entry[oldKey], entry[key]),
		cell: entry => makeChangeCell(comparison, entry[oldKey], entry[key]),
	}];
}

/**
 * Until a heading is chosen, the table is sorted by the first of them or, in a difference, by its change.
 * @param {Scene} scene
 */
function listColumns(scene) {
	const { by } = scene.view, self = listAmountColumns(scene, 'self'), total = listAmountColumns(scene, 'total');
	const isCode = by === 'symbol' || by === 'image';
	/** @type {(Column|false)[]} */
	const columns = [
		...(by === 'process' ? total : by === 'group' ? [...total, ...self] :
			DATA.hasStacks ? [...self, ...total] : self),
		isCode && !DATA.hasStacks && { key: 'samples', title: 'Samples', width: WIDTHS.quantity,
			isNumber: true, spare: 3, value: entry => entry.self.samples,
			cell: entry => make('td.number.quiet', formatCount(entry.self.samples)) },
		{ key: 'name', title: TABS.find(tab => tab.by === by)?.noun ?? '', width: 0, isNumber: false,
			value: entry => entry.name,
			cell: entry => makeNameCell('.name', entry.name,
				makeNameLead(scene, entry.kind, entry.oldTotal, entry.total)) },
		hasWaits(scene.now.series) && !scene.comparison && makeStateColumn(scene),
		isCode && { key: 'image', title: by === 'image' ? 'Path' : 'Image',
			width: by === 'image' ? 0 : WIDTHS.place, isNumber: false, spare: 4,
			value: entry => entry.image, cell: entry => makeNameCell('.quiet', entry.image) },
		isCode && HAS_SEVERAL_GROUPS && DATA.grouping !== 'Image' && { key: 'group', title: DATA.grouping,
			width: WIDTHS.place, isNumber: false, spare: 5,
			value: entry => entry.group, cell: entry => makeNameCell('.quiet', entry.group) },
	];

	return columns.filter(column => column !== false);
}

/**
 * Leaves out what can be spared, until the names have their room.
 * @param {Column[]} columns
 * @param {Column} sorted which stays
 * @param {number} width
 */
function fitColumns(columns, sorted, width) {
	const spares = columns.filter(column => column.spare && column !== sorted)
		.sort((a, b) => (b.spare ?? 0) - (a.spare ?? 0));
	let kept = columns;

	for (const spare of spares) {
		const needed = kept.reduce((sum, column) => sum + (column.width || WIDTHS.place), -WIDTHS.place);

		if (width - needed < WIDTHS.name)
			kept = kept.filter(column => column !== spare);
	}
	return kept;
}
