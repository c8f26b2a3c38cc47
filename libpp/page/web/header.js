/* What was counted, and what was lost, unnamed or folded. */

const NOTABLE_LOSS = 0.001;
const NOTABLE_GAP = 0.05;

/**
 * @param {number} count
 * @param {number} whole
 * @param {string} what the key of a shortfall
 * @param {number} notable the share above which it is a warning
 */
function makeShortfall(count, whole, what, notable) {
	const share = make('b', count ? formatShare(count / whole) : 'none');

	if (!count)
		return make('span', share, ` ${what}`);

	const fact = makeButton('', `shortfall-${what}`, () => showAdvice(what));

	fact.append(share, ` ${what}`);
	fact.classList.toggle('warning', count > whole * notable);
	fact.title = `${formatMany(count, 'sample')}: why, and what helps`;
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
		series.isClock ? make('span', make('b', formatDuration(series.period / 1e6)), ` ${TIMES[series.time].of}`) :
			make('span', make('b', formatCount(series.period)), ' events'),
		makeShortfall(series.lost, series.due, 'lost', NOTABLE_LOSS),
		makeShortfall(series.unnamed, series.samples, 'unnamed', NOTABLE_GAP));
	if (DATA.hasStacks)
		facts.append(makeShortfall(series.truncated, series.samples, 'truncated', NOTABLE_GAP));
	if (!side && end)
		facts.append(make('span', `${formatMoment(start)}, for ${formatDuration(end - start)}`));
	return facts;
}

/**
 * Both totals of a difference, whatever is chosen.
 * @param {number} event
 * @param {Series[]} sides
 */
function makeTotals(event, sides) {
	const comparison = new Comparison({ event, from: -1, to: -1 }, false), { scale } = comparison;
	const [now, old] = sides.map((_, side) => sumSeries(event * sides.length + side));
	const change = comparison.of(old, now, TOTAL_SIGMAS);
	const counts = [scale.old, scale.now].map(side => side.runs.length);

	if (scale.isOfShares)
		return make('div.facts', make('span.warning',
			'The sides counted different events, so the old side is scaled to the total of the new.'));
	return make('div.facts', make('b', 'Total'),
		make(`b${styleOfChange(change)}`, comparison.describe(change)),
		Math.max(...counts) > 1 ? make('span', `means of ${counts[0]} old and ${counts[1]} new sessions`) : '');
}

/** @param {Series[]} sides */
function listNotices(sides) {
	const folded = Math.max(...sides.map(series => series.folded / series.samples || 0));
	const cuts = [
		folded > 0 && `branches under ${DATA.foldedBelow}% are [folded], with ${formatShare(folded)} ` +
			'of the samples; self is still exact',
		DATA.droppedNames > 0 && `${formatMany(DATA.droppedNames, 'rare name')} became [other functions]`,
		DATA.lacksProcesses && 'there are no processes, for which --by=process writes a page',
		DATA.coarsened && 'the timeline is coarser than the session',
	].filter(Boolean);

	return cuts.length ? [`Folded to fit: ${cuts.join('; ')}.`] : [];
}

/** @param {number} event */
function makeWaitFacts(event) {
	const series = event * DATA.sides.length, { time } = DATA.series[series];
	const idle = DATA.sides.map((side, index) => time === 'idle' || !side.idle ? '' :
		make('span', (IS_DIFFERENCE ? `on the ${index ? 'old' : 'new'} side, ` : '') + side.idle));

	if (!hasWaits(series))
		return '';
	return make('div.facts', IS_DIFFERENCE ? '' : make('span', describeStates(sumStates(series))), ...idle);
}

/** @param {number} event */
function drawHeader(event) {
	const sides = DATA.series.slice(event * DATA.sides.length, (event + 1) * DATA.sides.length);

	byId('facts').replaceChildren(...sides.map(makeFacts).reverse(),
		IS_DIFFERENCE && sides[0].samples ? makeTotals(event, sides) : '', makeWaitFacts(event));
	byId('notices').replaceChildren(...listNotices(sides).map(text => make('p', text)));
}

function startHeader() {
	const title = (!IS_DIFFERENCE && DATA.sides[0].command) || DATA.title;

	document.title = `${title} · oplens`;
	byId('title').textContent = byId('title').title = title;
	fillQuality();
	for (const id of ['quality', 'keys']) {
		byId(`show-${id}`).addEventListener('click', () => openDialog(id));
		byId(id).querySelector('.close')?.addEventListener('click',
			() => /** @type {HTMLDialogElement} */ (byId(id)).close());
	}
}
