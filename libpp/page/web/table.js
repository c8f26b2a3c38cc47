/* Self and total by symbol, image, group or process. */

const TABLE_STEP = 100;
/** The table grows this far to show a function that was chosen elsewhere. */
const MAX_REVEALED = 1000;

/**
 * @typedef {'frames'|'images'|'processes'} Listed
 *
 * @typedef {object} Entry
 * @property {number} id a frame, an image or a process
 * @property {string} name
 * @property {number} kind
 * @property {string} image
 * @property {string} group
 * @property {boolean} isShort whether its total may lack folded calls
 * @property {number[]} states periods; none unless there are waits
 * @property {Part} self
 * @property {Part} total
 * @property {Part} oldSelf
 * @property {Part} oldTotal
 */

/**
 * @param {string} by a tab
 * @returns {Listed}
 */
function tableOf(by) {
	return by === 'image' ? 'images' : by === 'process' ? 'processes' : 'frames';
}

/**
 * @param {Listed} table
 * @param {number} id
 */
function nameIn(table, id) {
	return table === 'images' ? DATA.images[id].name : (table === 'frames' ? DATA.names : DATA.processes)[id];
}

/**
 * @param {Scene} scene
 * @param {Listed} table
 * @param {number} id
 * @returns {Entry}
 */
function makeEntry({ now, old }, table, id) {
	const isImage = table === 'images', groups = isImage ? 'imageGroups' : 'frameGroups';
	const isFrame = table === 'frames', image = DATA.images[isImage ? id : isFrame ? FRAMES.image[id] : -1];
	const group = now[groups][id] || (old?.[groups][id] ?? 0);

	return {
		id,
		name: nameIn(table, id),
		kind: image?.kind ?? KIND_OTHER,
		image: (isImage ? image.path : image?.name) ?? '',
		group: group > 0 ? DATA.names[group] : group ? '(several)' : '',
		isShort: now.totalsAreShort && (isImage || (isFrame && FRAMES.isPartial[id] > 0)),
		states: hasWaits(now.series) ? statesOf(now, table, id) : [],
		self: now.part(now[table].self, id),
		total: now.part(now[table].total, id),
		oldSelf: old?.part(old[table].self, id) ?? NO_PART,
		oldTotal: old?.part(old[table].total, id) ?? NO_PART,
	};
}

/**
 * Whether a frame is a function that the search and the choice of an image leave.
 * @param {Pick<Scene, 'view'|'found'>} scene
 * @param {number} frame
 */
function isListed({ view, found }, frame) {
	return isFunction(frame) && found?.[frame] !== 0 &&
		(view.image < 0 || FRAMES.image[frame] === view.image);
}

/**
 * The frames, images or processes that a tab has rows for.
 * @param {Scene} scene
 * @param {string} by
 */
function listIds(scene, by) {
	const { view, now, old } = scene, table = tableOf(by);
	const { test } = compileSearch(view.search), ids = [];

	for (let id = 0; id < now[table].total.samples.length; id++) {
		if (!now[table].total.samples[id] && !old?.[table].total.samples[id])
			continue;
		if ((table !== 'frames' ||
			(by === 'group' ? FRAMES.role[id] === ROLE.group : isListed({ view, found: null }, id))) &&
			test(nameIn(table, id)))
			ids.push(id);
	}
	return ids;
}

/**
 * @param {Scene} scene
 * @param {number} rowCount
 */
function describeTable({ view, now, comparison }, rowCount) {
	const base = formatBase(view), all = formatShare(now.total.period[0] / DATA.series[now.series].period || 0);

	return [
		formatMany(rowCount, 'row'),
		comparison ? '* is beyond noise' : base && `shares are${base}, which is ${all} of all`,
		view.by === 'group' && 'self is what ran in the program’s own file',
	].filter(Boolean).join('; ');
}

class TablePanel {
	/**
	 * @param {Scene} scene
	 * @param {ChangeView} change
	 */
	constructor(scene, change) {
		this.scene = scene;
		this.change = change;
		this.scroller = byId('table');
		this.limit = TABLE_STEP;
		this.width = 0;
		/** What the rows were listed by, and the function that was chosen, when last drawn. */
		this.order = '';
		this.symbol = -1;
		new ResizeObserver(() => {
			if (this.scroller.clientWidth !== this.width)
				keepingFocus(() => this.show(this.scene));
		}).observe(this.scroller);
	}

	/** @param {Scene} scene */
	show(scene) {
		const { view } = scene, all = listColumns(scene), table = tableOf(view.by);
		const sorted = all.find(column => column.key === view.sort) ?? all[scene.comparison ? 1 : 0];
		const isAscending = sorted.isNumber === view.reversed;
		const tieBreak = (/** @type {Entry} */ { oldTotal, total }) =>
			scene.comparison?.weight(oldTotal, total) ?? total.period;
		const entries = listIds(scene, view.by).map(id => makeEntry(scene, table, id)).sort((a, b) => {
			const left = sorted.value(a), right = sorted.value(b);

			return (Number(left > right) - Number(left < right)) * (isAscending ? 1 : -1) ||
				tieBreak(b) - tieBreak(a);
		});
		const order = JSON.stringify(
			[view.by, view.sort, view.reversed, view.search, view.image, view.group, view.process]);
		const chosen = view.by === 'symbol' && view.symbol !== this.symbol ?
			entries.findIndex(entry => entry.id === view.symbol) : -1;

		if (order !== this.order)
			[this.order, this.limit, this.scroller.scrollTop] = [order, TABLE_STEP, 0];
		if (chosen < MAX_REVEALED)
			this.limit = Math.max(this.limit, chosen + 1);
		[this.scene, this.symbol, this.width] = [scene, view.symbol, this.scroller.clientWidth];
		fillChoice(byId('by'), TABS.map(tab => plural(tab.noun)), TABS.findIndex(tab => tab.by === view.by),
			index => this.openTab(TABS[index].by));
		byId('table-status').textContent = describeTable(scene, entries.length);
		this.scroller.style.setProperty('--largest',
			String(entries.reduce((most, entry) => Math.max(most, entry.self.share), 0) || 1));
		this.scroller.dataset.by = view.by;
		this.fill(entries, fitColumns(all, sorted, this.width), sorted, isAscending);
		if (!entries.length)
			this.scroller.append(this.makeOtherTabs());
		if (chosen >= 0)
			this.reveal(this.scroller.querySelector('[aria-current="true"]'));
	}

	/** @param {string} by */
	openTab(by) {
		this.change({ by, sort: '', reversed: false });
	}

	/**
	 * @param {Entry[]} entries
	 * @param {Column[]} columns
	 * @param {Column} sorted
	 * @param {boolean} isAscending
	 */
	fill(entries, columns, sorted, isAscending) {
		const { view } = this.scene;
		const rows = entries.slice(0, this.limit).map(entry => this.makeEntryRow(columns, entry));
		const headings = columns.map(column => {
			const heading = make(column.isNumber ? 'th.number' : 'th', makeButton(column.title, `sort-${column.key}`,
				() => this.change({ sort: column.key, reversed: column === sorted && !view.reversed })));

			heading.style.width = column.width ? `${column.width}px` : '';
			if (column === sorted)
				heading.setAttribute('aria-sort', isAscending ? 'ascending' : 'descending');
			return heading;
		});

		if (entries.length > rows.length)
			rows.push(this.makeMoreRow(entries[rows.length], entries.length - rows.length, columns.length));
		this.scroller.replaceChildren(makeTable(headings, rows));
	}

	/**
	 * @param {Column[]} columns
	 * @param {Entry} entry
	 */
	makeEntryRow(columns, entry) {
		const { view, symbol } = this.scene, { id } = entry;
		const row = makeRow(`${view.by}-${id}`, columns.map(column => column.cell(entry)), () => {
			this.change(view.by === 'symbol' ? { symbol: id } :
				narrowTo(view, view.by === 'image' ? { image: id } : view.by === 'group' ? { group: id } : { process: id }));
			/* Where the panels are stacked, the function is below the table. */
			if (view.by === 'symbol')
				byId('detail-panel').scrollIntoView({ block: 'nearest' });
		});

		/* Where there is no room for its column, the image follows the name. */
		if (view.by === 'symbol' && !columns.some(column => column.key === 'image'))
			row.querySelector('.name')?.setAttribute('data-image', entry.image);
		row.ariaCurrent = String(view.by === 'symbol' && id === symbol);
		return row;
	}

	/**
	 * It is a row, so that the arrow keys reach it and Tab does not. It has the key of the first
	 * row that it hides, which so inherits the focus.
	 * @param {Entry} next
	 * @param {number} hiddenCount
	 * @param {number} columnCount
	 */
	makeMoreRow(next, hiddenCount, columnCount) {
		const cell = make('td.more', `Show more: ${formatMany(hiddenCount, 'row')} left`);

		cell.setAttribute('colspan', String(columnCount));
		return makeRow(`${this.scene.view.by}-${next.id}`, [cell], () => {
			this.limit *= 3;
			this.change({});
		});
	}

	/** For a search that leaves this tab empty: the others in which it finds something. */
	makeOtherTabs() {
		const tabs = !this.scene.view.search.trim() ? [] :
			TABS.map(tab => ({ ...tab, count: listIds(this.scene, tab.by).length }));

		return make('p.quiet', 'Nothing here is left by what is chosen. ', ...tabs.filter(tab => tab.count).map(
			({ by, noun, count }) => makeButton(`Show ${formatMany(count, `matching ${noun.toLowerCase()}`)}`,
				`tab-${by}`, () => this.openTab(by))));
	}

	/**
	 * Scrolls the table, and not the page, until a row is in sight.
	 * @param {Element|null} row
	 */
	reveal(row) {
		if (!row)
			return;

		const { top, bottom, height } = row.getBoundingClientRect(), box = this.scroller.getBoundingClientRect();

		if (top < box.top + height || bottom > box.bottom + 1)
			this.scroller.scrollTop += top - (box.top + box.bottom) / 2;
	}
}
