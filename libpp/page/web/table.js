/* Self and total by symbol, image or group. */

const TABLE_STEP = 100;

/**
 * @typedef {object} Entry
 * @property {number} id a frame, or an image
 * @property {string} name
 * @property {number} kind
 * @property {string} image
 * @property {string} group
 * @property {boolean} isShort whether its total may lack folded calls
 * @property {Part} self
 * @property {Part} total
 * @property {Part} oldSelf
 * @property {Part} oldTotal
 *
 * @typedef {object} Column
 * @property {string} key
 * @property {string} title
 * @property {string} style its classes, each after a dot
 * @property {(entry: Entry) => number|string} value what it sorts by
 * @property {(entry: Entry) => HTMLElement} cell
 */

/**
 * @param {Scene} scene
 * @param {'frames'|'images'} table
 * @param {number} id
 * @returns {Entry}
 */
function makeEntry({ now, old }, table, id) {
	const isImage = table === 'images', groups = isImage ? 'imageGroups' : 'frameGroups';
	const image = DATA.images[isImage ? id : FRAMES.image[id]];
	const group = now[groups][id] || (old?.[groups][id] ?? 0);

	return {
		id,
		name: isImage ? image.name : DATA.names[id],
		kind: image?.kind ?? KIND_OTHER,
		image: (isImage ? image.path : image?.name) ?? '',
		group: group > 0 ? DATA.names[group] : group ? '(several)' : '',
		isShort: now.totalsAreShort && (isImage || FRAMES.isPartial[id] > 0),
		self: now.part(now[table].self, id),
		total: now.part(now[table].total, id),
		oldSelf: old?.part(old[table].self, id) ?? NO_PART,
		oldTotal: old?.part(old[table].total, id) ?? NO_PART,
	};
}

/**
 * Whether a frame is a function that the search and the choice of an image leave.
 * @param {Scene} scene
 * @param {number} frame
 */
function isListed({ view, found }, frame) {
	return isFunction(frame) && found?.[frame] !== 0 &&
		(view.image < 0 || FRAMES.image[frame] === view.image);
}

/** @param {Scene} scene */
function listEntries(scene) {
	const { view, now, old, found } = scene, table = view.by === 'image' ? 'images' : 'frames';
	const search = compileSearch(view.search), entries = [];

	for (let id = 0; id < now[table].total.samples.length; id++) {
		const isWanted = view.by === 'image' ? search.test(DATA.images[id].name) :
			view.by === 'group' ? FRAMES.role[id] === ROLE.group && found?.[id] !== 0 :
				isListed(scene, id);

		if (isWanted && (now[table].total.samples[id] || old?.[table].total.samples[id]))
			entries.push(makeEntry(scene, table, id));
	}
	return entries;
}

/**
 * @param {Part} part
 * @param {string} [lead]
 */
function makeShareCell(part, lead = '') {
	const cell = make('td.number.meter', part.samples ? lead + formatShare(part.share) : '');

	cell.style.setProperty('--share', String(part.share));
	cell.title = formatMany(part.samples, 'sample');
	return cell;
}

/**
 * In points of the share, with a star if it is beyond noise.
 * @param {Scene} scene
 * @param {Part} old
 * @param {Part} now
 */
function makeChangeCell(scene, old, now) {
	const points = 100 * (now.share - old.share), isSure = isSignificant(scene, old, now);
	const text = `${points < 0 ? '−' : '+'}${Math.abs(points).toFixed(2)}${isSure ? '*' : '\u2007'}`;
	const cell = make(`td.number.${!isSure ? 'quiet' : points > 0 ? 'grew' : 'shrank'}`, points ? text : '');

	cell.title = `was ${formatShare(old.share)}${isSure ? '' : '; the change is within noise'}`;
	return cell;
}

/**
 * @param {string} style
 * @param {string} text
 * @param {string} [colour]
 */
function makeNameCell(style, text, colour) {
	const cell = make(`td${style}`, colour ? makeSwatch(colour) : '', text);

	cell.title = text;
	return cell;
}

/** @param {Scene} scene */
function listColumns(scene) {
	const { by } = scene.view, hasTotals = DATA.hasStacks || by === 'group';
	const colour = (/** @type {Entry} */ entry) =>
		by === 'group' || IS_DIFFERENCE ? undefined : scene.palette.mark(entry.kind);
	/** @type {(Column|false)[]} */
	const columns = [
		{ key: 'self', title: 'Self', style: '.number',
			value: entry => entry.self.share, cell: entry => makeShareCell(entry.self) },
		IS_DIFFERENCE && { key: 'selfChange', title: 'Change', style: '.number.wide',
			value: entry => Math.abs(entry.self.share - entry.oldSelf.share),
			cell: entry => makeChangeCell(scene, entry.oldSelf, entry.self) },
		hasTotals && { key: 'total', title: 'Total', style: '.number',
			value: entry => entry.total.share,
			cell: entry => makeShareCell(entry.total, entry.isShort ? '≥' : '') },
		hasTotals && IS_DIFFERENCE && { key: 'totalChange', title: 'Change', style: '.number.wide',
			value: entry => Math.abs(entry.total.share - entry.oldTotal.share),
			cell: entry => makeChangeCell(scene, entry.oldTotal, entry.total) },
		!hasTotals && { key: 'samples', title: 'Samples', style: '.number.wide',
			value: entry => entry.self.samples,
			cell: entry => make('td.number.quiet', formatCount(entry.self.samples)) },
		{ key: 'name', title: by === 'group' ? DATA.grouping : by === 'image' ? 'Image' : 'Symbol',
			style: '', value: entry => entry.name,
			cell: entry => makeNameCell('', entry.name, colour(entry)) },
		by !== 'group' && { key: 'image', title: by === 'image' ? 'Path' : 'Image',
			style: by === 'image' ? '.minor' : '.place.minor', value: entry => entry.image,
			cell: entry => makeNameCell('.quiet.minor', entry.image) },
		by !== 'group' && NODES.next[NODES.firstChild[0]] > 0 && { key: 'group', title: DATA.grouping,
			style: '.place.minor', value: entry => entry.group,
			cell: entry => makeNameCell('.quiet.minor', entry.group) },
	];

	return columns.filter(column => column !== false);
}

class TablePanel {
	/** @param {ChangeView} change */
	constructor(change) {
		this.change = change;
		this.limit = TABLE_STEP;
		this.order = '';
	}

	/** @param {Scene} scene */
	show(scene) {
		const { view } = scene, kinds = ['symbol', 'image', 'group'], columns = listColumns(scene);
		const sorted = columns.find(column => column.key === view.sort) ?? columns[0];
		const isAscending = sorted.style.includes('number') === view.reversed;
		const entries = listEntries(scene).sort((a, b) => {
			const left = sorted.value(a), right = sorted.value(b);

			return (Number(left > right) - Number(left < right)) * (isAscending ? 1 : -1) ||
				b.total.share - a.total.share;
		});
		const order = JSON.stringify([view.by, view.sort, view.reversed, view.search, view.image]);
		const headings = columns.map(column => {
			const heading = make(`th${column.style}`, makeButton(column.title, `sort-${column.key}`,
				() => this.change({ sort: column.key, reversed: column === sorted && !view.reversed })));

			if (column === sorted)
				heading.setAttribute('aria-sort', isAscending ? 'ascending' : 'descending');
			return heading;
		});

		if (order !== this.order)
			[this.order, this.limit, byId('table').scrollTop] = [order, TABLE_STEP, 0];
		fillChoice(byId('by'), ['Symbols', 'Images', `${DATA.grouping}s`],
			Math.max(0, kinds.indexOf(view.by)), index => this.change({ by: kinds[index] }));
		byId('table-status').textContent = formatMany(entries.length, 'row') +
			(view.by === 'group' ? '; self is what ran in the program’s own file' : '') +
			(IS_DIFFERENCE ? '; change is in points, * beyond noise' : '');
		byId('table').style.setProperty('--largest-self',
			String(entries.reduce((most, entry) => Math.max(most, entry.self.share), 0) || 1));
		byId('table').replaceChildren(makeTable(headings,
			entries.slice(0, this.limit).map(entry => this.makeEntryRow(view, columns, entry))));
		if (entries.length > this.limit)
			byId('table').append(make('p', makeButton('Show more', 'more', () => {
				this.limit *= 3;
				this.change({});
			})));
	}

	/**
	 * @param {View} view
	 * @param {Column[]} columns
	 * @param {Entry} entry
	 */
	makeEntryRow(view, columns, entry) {
		const { id } = entry;
		const choice = view.by === 'image' ? { image: id, by: 'symbol' } :
			view.by === 'group' ? { group: id, by: 'symbol', zoom: '' } : { symbol: id };
		const row = makeRow(`${view.by}-${id}`, columns.map(column => column.cell(entry)),
			() => this.change(choice));

		row.setAttribute('aria-current', String(choice.symbol === view.symbol));
		return row;
	}
}
