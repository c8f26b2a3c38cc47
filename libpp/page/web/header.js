/* What was counted; what was lost, unnamed or folded; and the account in full. */

const NOTABLE_LOSS = 0.001;
const NOTABLE_GAP = 0.05;

/**
 * @param {number} count
 * @param {number} whole
 * @param {string} what
 * @param {number} notable the share above which it is a warning
 */
function makeShortfall(count, whole, what, notable) {
	const fact = make(count > whole * notable ? 'span.warning' : 'span',
		make('b', count ? formatShare(count / whole) : 'none'), ` ${what}`);

	fact.title = formatMany(count, 'sample');
	return fact;
}

/**
 * @param {Series} series
 * @param {number} side
 */
function makeFacts(series, side) {
	const facts = make('div.facts');
	const last = DATA.slots.length - 1, { start } = DATA.slots[0], { end } = DATA.slots[last];

	if (IS_DIFFERENCE)
		facts.append(make('b', side ? 'Old' : 'New'));
	if (!series.samples) {
		facts.append(make('span.warning', 'has no samples of this event'));
		return facts;
	}
	facts.append(
		make('span', make('b', formatCount(series.samples)), ' samples of ', make('b', series.event),
			series.requested ? `, in place of ${series.requested.split(':')[0]}` : ''),
		series.isClock ? make('span', make('b', formatDuration(series.period / 1e6)), ' of CPU') :
			make('span', make('b', formatCount(series.period)), ' events'),
		makeShortfall(series.lost, series.due, 'lost', NOTABLE_LOSS),
		makeShortfall(series.unnamed, series.samples, 'unnamed', NOTABLE_GAP));
	if (DATA.hasStacks)
		facts.append(makeShortfall(series.truncated, series.samples, 'truncated', NOTABLE_GAP));
	if (!side && end)
		facts.append(make('span', `${formatMoment(start)}, for ${formatDuration(end - start)}`));
	return facts;
}

/** @param {Series[]} sides */
function listNotices(sides) {
	const folded = Math.max(...sides.map(series => series.folded / series.samples || 0));
	const cuts = [
		folded > 0 && `branches under ${DATA.foldedBelow}% are [folded], with ${formatShare(folded)} ` +
			'of the samples; self is still exact',
		DATA.droppedNames > 0 && `${formatMany(DATA.droppedNames, 'rare name')} became [other functions]`,
		DATA.coarsened && 'the timeline is coarser than the session',
	].filter(Boolean);

	return cuts.length ? [`Folded to fit: ${cuts.join('; ')}.`] : [];
}

/** @param {Scene} scene */
function drawHeader({ now }) {
	const sides = DATA.series.slice(now.series, now.series + DATA.sides.length);

	byId('facts').replaceChildren(...sides.map(makeFacts).reverse());
	byId('notices').replaceChildren(...listNotices(sides).map(text => make('p', text)));
}

/** @param {Stat[]} stats */
function makeStats(stats) {
	const parts = [];
	let heading = '', table = make('table');

	for (const stat of stats) {
		if (stat.heading !== heading)
			parts.push(make('h3', heading = stat.heading), table = make('table'));
		table.append(make('tr', make('td', stat.name), make('td.number', formatCount(stat.value)),
			make('td.number', stat.whole ? formatShare(stat.value / stat.whole) : ''),
			make('td.quiet', stat.description)));
	}
	return parts;
}

/** @param {string} id */
function openDialog(id) {
	/** @type {HTMLDialogElement} */ (byId(id)).showModal();
}

function startHeader() {
	const title = (!IS_DIFFERENCE && DATA.sides[0].command) || DATA.title;

	document.title = `${title} · oplens`;
	byId('title').textContent = byId('title').title = title;
	byId('account-text').append(make('p.quiet', DATA.title), ...DATA.sides.flatMap((side, index) => [
		IS_DIFFERENCE ? make('h3', index ? 'The old side' : 'The new side') : '',
		...side.preamble.map(line => make('p', line)),
		...makeStats(side.stats),
	]));
	for (const id of ['account', 'keys']) {
		byId(`show-${id}`).addEventListener('click', () => openDialog(id));
		byId(id).querySelector('.close')?.addEventListener('click',
			() => /** @type {HTMLDialogElement} */ (byId(id)).close());
	}
}
