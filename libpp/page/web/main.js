/* Keeps the address, the view and the parts of the page in step. */

const DARK_PREFERENCE = matchMedia('(prefers-color-scheme: dark)');

/**
 * By frame. While the table lists images, it is their names that are searched; and while it lists
 * processes, which are no frames, the search only narrows that list.
 * @param {View} view
 */
function findFrames({ search, by }) {
	const { test } = compileSearch(search);
	const images = DATA.images.map(image => test(image.name));

	return !search.trim() || by === 'process' ? null : Uint8Array.from(DATA.names, (name, frame) =>
		Number(frame > 0 && (by === 'image' ? images[FRAMES.image[frame]] ?? false : test(name))));
}

/**
 * @param {View} view
 * @param {Scene} [last] whose sums and search serve again if they are the same
 * @returns {Scene}
 */
function makeScene(view, last) {
	const isSame = (/** @type {(keyof View)[]} */ ...keys) => keys.every(key => view[key] === last?.view[key]);
	const series = view.event * DATA.sides.length;
	const theme = view.theme === 'dark' || (view.theme !== 'light' && DARK_PREFERENCE.matches) ?
		'dark' : 'light';
	const now = last && isSame('event', 'from', 'to', 'group', 'process') ? last.now : new Sums(series, view);
	const old = !IS_DIFFERENCE && !view.againstRest ? null :
		last?.old && isSame('event', 'group', 'process') && (IS_DIFFERENCE || isSame('from', 'to')) ? last.old :
			IS_DIFFERENCE ? new Sums(series + 1, { ...view, from: -1, to: -1 }) : new Sums(series, view, 'outside');

	document.documentElement.dataset.theme = theme;

	const scene = {
		view,
		now,
		old,
		comparison: old && new Comparison(view, !old.samples || !now.samples),
		oldWidths: Boolean(old?.samples) && (view.oldWidths || !now.samples),
		symbol: view.symbol,
		found: last && isSame('search', 'by') ? last.found : findFrames(view),
		palette: new Palette(theme),
	};

	if (!now.frames.total.samples[view.symbol] && !old?.frames.total.samples[view.symbol])
		scene.symbol = leadingFunction(scene);
	return scene;
}

/**
 * Redraws, and gives the focus to what has replaced the element that had it.
 * @param {() => void} draw
 */
function keepingFocus(draw) {
	const focused = document.activeElement, section = focused?.closest('section');
	const key = focused instanceof HTMLElement ? focused.dataset.key : undefined;

	draw();
	if (!key || focused?.isConnected)
		return;

	const heir = section?.querySelector(`[data-key="${key}"]`) ?? section?.querySelector('[tabindex="0"]');

	if (heir instanceof HTMLElement)
		heir.focus({ preventScroll: true });
}

function startPage() {
	let scene = makeScene(parseView(location.hash));
	/** @type {ChangeView} */
	const change = (changes, history) => {
		const view = settleView({ ...scene.view, ...changes }), hash = formatView(view);

		if (hash !== formatView(scene.view))
			location[history ?? 'assign'](hash === '#' ? '#all' : hash);
		show(view);
	};
	const timeline = new TimelinePanel(scene, change), flame = new FlamePanel(scene, change);
	const table = new TablePanel(scene, change);
	const show = (/** @type {View} */ view) => keepingFocus(() => {
		if (view.event !== scene.view.event)
			drawHeader(view.event);
		scene = makeScene(view, scene);
		byId('panels').classList.toggle('enlarged', view.enlarged);
		byId('panels').classList.toggle('difference', Boolean(scene.comparison));
		byId('panels').classList.toggle('rates', ['cpus', 'threads'].includes(scene.comparison?.scale.unit ?? ''));
		byId('enlarge').textContent = view.enlarged ? 'Shrink' : 'Enlarge';
		drawToolbar(scene, change);
		timeline.show(scene);
		flame.show(scene);
		table.show(scene);
		drawDetail(scene, change);
	});

	byId('enlarge').addEventListener('click', () => change({ enlarged: !scene.view.enlarged }));
	byId('panels').classList.toggle('shallow', !DATA.hasStacks);
	startHeader();
	drawHeader(scene.view.event);
	startToolbar(() => scene, change);
	addEventListener('hashchange', () => {
		const view = parseView(location.hash);

		if (formatView(view) !== formatView(scene.view))
			show(view);
	});
	DARK_PREFERENCE.addEventListener('change', () => show(scene.view));
	show(scene.view);
	requestAnimationFrame(() => setTimeout(() => performance.mark('drawn')));
}

startPage();
