/* What is being looked at. All of it is in the address, so a link or Back brings it again. */

/** -1 is none. `group` and `symbol` are frames, `from` and `to` slots, and `zoom` frames with dots. */
const DEFAULT_VIEW = {
	event: !DATA.startsInWall ? 0 :
		Math.max(0, DATA.series.findIndex(({ time }) => time === 'wall' || time === 'waits')) / DATA.sides.length,
	from: -1,
	to: -1,
	againstRest: false,
	group: -1,
	process: -1,
	image: -1,
	symbol: -1,
	zoom: '',
	search: '',
	inverted: DATA.inverted,
	oldWidths: false,
	by: 'symbol',
	sort: '',
	reversed: false,
	assembly: false,
	enlarged: false,
	theme: '',
};

/** @typedef {typeof DEFAULT_VIEW} View */

/**
 * Anything that this page has no such thing for is left at its default.
 * @param {string} hash
 * @returns {View}
 */
function parseView(hash) {
	const given = new URLSearchParams(hash.slice(1));
	/** @type {Record<string, number>} */
	const limits = {
		event: EVENT_COUNT,
		from: DATA.slots.length,
		to: DATA.slots.length,
		group: FRAMES.count,
		process: DATA.processes.length,
		image: DATA.images.length,
		symbol: FRAMES.count,
	};
	const entries = Object.entries(DEFAULT_VIEW).map(([key, fallback]) => {
		const text = given.get(key);

		if (text === null)
			return [key, fallback];
		if (key in limits)
			return [key, /^\d+$/.test(text) && Number(text) < limits[key] ? Number(text) : fallback];
		return [key, typeof fallback === 'boolean' ? text === 'true' : text];
	});
	const view = /** @type {View} */ (Object.fromEntries(entries));

	if (view.from < 0 || view.to < view.from)
		view.from = view.to = -1;
	if (FRAMES.role[view.group] !== ROLE.group)
		view.group = -1;
	if (!isFunction(view.symbol))
		view.symbol = -1;
	if (!TABS.some(tab => tab.by === view.by))
		view.by = DEFAULT_VIEW.by;
	return settleView(view);
}

/**
 * Turns off what has lost its meaning.
 * @param {View} view
 * @returns {View}
 */
function settleView(view) {
	const againstRest = view.againstRest && hasRest(view);

	return { ...view, againstRest, oldWidths: view.oldWidths && (IS_DIFFERENCE || againstRest) };
}

/**
 * Whether a span is chosen that can be compared with the rest of the time.
 * @param {View} view
 */
function hasRest({ from, to }) {
	return !IS_DIFFERENCE && from >= 0 && to - from + 1 < DATA.slots.length;
}

/**
 * What the two sides of a comparison are called.
 * @param {View} view
 */
function nameSides({ againstRest }) {
	return againstRest ? { old: 'the rest', now: 'the span' } : { old: 'the old side', now: 'the new side' };
}

/** @param {View} view */
function formatView(view) {
	const changed = Object.entries(view).filter(
		([key, value]) => value !== DEFAULT_VIEW[/** @type {keyof View} */ (key)]);

	return `#${new URLSearchParams(changed.map(([key, value]) => [key, String(value)]))}`;
}

/**
 * What a search finds: frames whose names hold the text in any case, or match /a pattern/.
 * @param {string} typed with any spaces around it, which do not count
 * @returns {{test: (name: string) => boolean, problem: string}}
 */
function compileSearch(typed) {
	const search = typed.trim();
	const pattern = /^\/(.+)\/(i?)$/.exec(search), lower = search.toLowerCase();

	if (!pattern)
		return { test: name => name.toLowerCase().includes(lower), problem: '' };
	try {
		const expression = new RegExp(pattern[1], pattern[2]);

		return { test: name => expression.test(name), problem: '' };
	} catch {
		return { test: () => false, problem: 'That is not a regular expression' };
	}
}

/**
 * The step that narrows the page to an application, a process or an image. A search that led to it
 * has done its work, and would now hide its functions.
 * @param {View} view
 * @param {{group: number}|{process: number}|{image: number}} choice
 * @returns {Partial<View>}
 */
function narrowTo(view, choice) {
	const name = 'group' in choice ? DATA.names[choice.group] :
		'process' in choice ? DATA.processes[choice.process] : DATA.images[choice.image].name;

	return {
		...('image' in choice ? { symbol: -1 } : { image: -1, zoom: '' }),
		...(view.by === 'symbol' ? {} : { by: 'symbol', sort: '', reversed: false }),
		search: view.by === 'image' || compileSearch(view.search).test(name) ? '' : view.search,
		...choice,
	};
}

/**
 * What each part of the page draws from, and changes the view through.
 * @typedef {object} Scene
 * @property {View} view
 * @property {Sums} now
 * @property {Sums|null} old the old side of a difference, or the time outside the span
 * @property {Comparison|null} comparison
 * @property {boolean} oldWidths as the view asks, unless that side has nothing to draw
 * @property {number} symbol the function that is shown, or -1
 * @property {Uint8Array|null} found by frame; null if there is no search
 * @property {Palette} palette
 *
 * @typedef {(change: Partial<View>, history?: 'replace') => void} ChangeView
 */
