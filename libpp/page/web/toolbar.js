/* The controls over the flame graph, and the keys that work anywhere. */

/**
 * What narrows the view, in the order in which Escape undoes it.
 * @param {View} view
 * @returns {{key: string, label: string, undo: Partial<View>}[]}
 */
function listFilters(view) {
	const filters = [];

	if (view.zoom)
		filters.push({ key: 'zoom', label: 'zoom', undo: { zoom: '' } });
	if (view.image >= 0)
		filters.push({ key: 'image', label: DATA.images[view.image].name, undo: { image: -1 } });
	if (view.process >= 0)
		filters.push({ key: 'process', label: DATA.processes[view.process], undo: { process: -1 } });
	if (view.group >= 0)
		filters.push({ key: 'group', label: DATA.names[view.group], undo: { group: -1 } });
	if (view.from >= 0)
		filters.push({ key: 'span', label: formatSpan(view.from, view.to), undo: { from: -1, to: -1 } });
	return filters;
}

/** @param {Scene} scene */
function makeLegend({ palette, comparison, now }) {
	const keys = comparison ?
		[['grew', palette.change(0.8)], ['shrank', palette.change(-0.8)],
			['within noise', palette.change(0)]] :
		KINDS.map((name, kind) => [name, palette.mark(kind)])
			.filter((_, kind) => kind < KIND_OTHER || (kind > KIND_OTHER && hasWaits(now.series)));

	return keys.map(([name, colour]) => make('span', makeSwatch(colour), name));
}

function listEvents() {
	const events = DATA.series.filter((_, index) => index % DATA.sides.length === 0);
	const canSwitch = DATA.series.some((_, series) => hasWaits(series));

	return events.map(series => canSwitch && series.time ? TIMES[series.time].label :
		events.some(other => other !== series && other.event === series.event) ?
			`${series.event}:0x${series.unitMask.toString(16)}` : series.event);
}

/**
 * @param {Scene} scene
 * @param {ChangeView} change
 */
function drawToolbar(scene, change) {
	const { view } = scene, search = /** @type {HTMLInputElement} */ (byId('search'));

	if (search.value !== view.search)
		search.value = view.search;
	fillChoice(byId('direction'), ['Top down', 'Inverted'], Number(view.inverted),
		index => change({ inverted: index === 1, zoom: '' }));
	if (EVENT_COUNT > 1)
		fillChoice(byId('events'), listEvents(), view.event, event => change({ event }));
	fillChoice(byId('widths'),
		view.againstRest ? ['Span’s widths', 'Rest’s widths'] : IS_DIFFERENCE ? ['New widths', 'Old widths'] : [],
		Number(scene.oldWidths), index => change({ oldWidths: index === 1 }));
	byId('filters').replaceChildren(...listFilters(view).map(({ key, label, undo }) => {
		const button = makeButton(`× ${label}`, `filter-${key}`, () => change(undo));

		button.setAttribute('aria-label', `Clear ${label}`);
		return button;
	}));
	byId('matched').textContent = describeMatches(scene);
	byId('legend').replaceChildren(...makeLegend(scene));
	byId('theme').textContent = scene.palette.theme === 'dark' ? 'Light' : 'Dark';
}

/**
 * @param {() => Scene} currentScene
 * @param {ChangeView} change
 */
function startToolbar(currentScene, change) {
	const search = /** @type {HTMLInputElement} */ (byId('search'));
	/** @type {Record<string, (scene: Scene) => void>} */
	const actions = {
		'/': () => search.select(),
		'?': () => openDialog('keys'),
		a: () => openDialog('quality'),
		c: ({ view }) => change({ againstRest: !view.againstRest, sort: '' }),
		e: ({ view }) => change({ event: (view.event + 1) % EVENT_COUNT }),
		i: ({ view }) => change({ inverted: !view.inverted, zoom: '' }),
		t: ({ palette }) => change({ theme: palette.theme === 'dark' ? 'light' : 'dark' }),
		Escape: ({ view }) => {
			search.blur();
			change(view.search ? { search: '' } : listFilters(view)[0]?.undo ?? {});
		},
	};

	/* One step of history for a search, and not one for each letter. */
	search.addEventListener('input', () =>
		change({ search: search.value }, currentScene().view.search ? 'replace' : undefined));
	byId('theme').addEventListener('click', () => actions.t(currentScene()));
	document.addEventListener('keydown', event => {
		if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey ||
			!Object.hasOwn(actions, event.key) || document.querySelector('dialog[open]') ||
			(event.target === search && event.key !== 'Escape'))
			return;
		event.preventDefault();
		actions[event.key](currentScene());
	});
}
