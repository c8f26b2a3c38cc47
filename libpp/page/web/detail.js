/* One function: its callers, its callees and its code. Until one is chosen, it is the hottest. */

const MAX_NEIGHBOURS = 200;

/**
 * The samples that passed between a function and each caller or callee; a sample counts once for each.
 * @param {Sums} sums
 * @param {number} frame
 * @param {'Callers'|'Callees'} side
 */
function sumNeighbours(sums, frame, side) {
	const amounts = new Amounts(FRAMES.count);

	visitOutermost(sums.total, FRAMES.count, node => {
		const caller = NODES.frame[NODES.parent[node]], callee = NODES.frame[node];

		if (side === 'Callers')
			return callee === frame ? caller : -1;
		return caller === frame ? callee : -1;
	}, (node, neighbour) => amounts.add(neighbour, sums.total, node));
	return amounts;
}

/**
 * @param {Scene} scene
 * @param {number} frame
 * @param {'Callers'|'Callees'} side
 * @param {ChangeView} change
 */
function makeNeighbours(scene, frame, side, change) {
	const { now, old, palette } = scene, amounts = sumNeighbours(now, frame, side);
	const oldAmounts = old && sumNeighbours(old, frame, side);
	const neighbours = [...amounts.samples.keys()]
		.filter(id => amounts.samples[id] || oldAmounts?.samples[id])
		.sort((a, b) => amounts.period[b] - amounts.period[a]);
	const rows = neighbours.slice(0, MAX_NEIGHBOURS).map(id => {
		const part = now.part(amounts, id), cells = [makeShareCell(part)];

		if (old && oldAmounts)
			cells.push(makeChangeCell(scene, old.part(oldAmounts, id), part));
		cells.push(makeNameCell(isFunction(id) ? '' : '.quiet', DATA.names[id],
			old ? undefined : palette.mark(FRAMES.kind[id])));
		return makeRow(`${side}-${id}`, cells, () => change(isFunction(id) ? { symbol: id } : {}));
	});
	const title = neighbours.length > rows.length ?
		`${side}: ${rows.length} of ${formatCount(neighbours.length)}` : side + (rows.length ? '' : ': none');
	const box = make('div', makeTable(
		[make('th.number', 'Total'), ...(old ? [make('th.number', 'Change')] : []), make('th', title)], rows));

	box.id = side.toLowerCase();
	box.style.setProperty('--full', String(now.part(now.frames.total, frame).share || 1));
	return box;
}

/**
 * Of those that the table lists; -1 if none has samples of its own.
 * @param {Scene} scene
 */
function hottestFunction(scene) {
	const periods = scene.now.frames.self.period;

	return periods.reduce((best, period, frame) =>
		period > (periods[best] ?? 0) && isListed(scene, frame) ? frame : best, -1);
}

/**
 * @param {Scene} scene
 * @param {number} frame
 */
function makeDetailHead(scene, frame) {
	const entry = makeEntry(scene, 'frames', frame), name = make('h2', entry.name);
	const amount = (/** @type {Part} */ now, /** @type {Part} */ old) => `${formatShare(now.share)} ` +
		`(${IS_DIFFERENCE ? `was ${formatShare(old.share)}` : formatMany(now.samples, 'sample')})`;
	const facts = [describeFrame(frame), `self ${amount(entry.self, entry.oldSelf)}`];

	name.title = entry.name;
	if (DATA.hasStacks)
		facts.push(`total ${entry.isShort ? '≥' : ''}${amount(entry.total, entry.oldTotal)}`);
	if (FRAMES.isPartial[frame])
		facts.push('some calls were folded');
	return [name, make('span.quiet', facts.join(' · '))];
}

/**
 * @param {Scene} scene
 * @param {ChangeView} change
 */
function drawDetail(scene, change) {
	const frame = scene.view.symbol < 0 ? hottestFunction(scene) : scene.view.symbol;
	const listing = DATA.listings.find(each => each.frame === frame), detail = byId('detail');

	detail.replaceChildren();
	byId('detail-head').replaceChildren(...(frame < 0 ? ['No function is chosen'] : makeDetailHead(scene, frame)));
	if (frame < 0)
		return;
	if (DATA.hasStacks) {
		const calls = make('div', makeNeighbours(scene, frame, 'Callers', change),
			makeNeighbours(scene, frame, 'Callees', change));

		calls.id = 'calls';
		calls.classList.toggle('alone', !listing);
		detail.append(calls);
	}
	if (listing)
		drawListing(detail, scene, listing, change);
	else if (DATA.isFleet)
		detail.append(make('div.bar.quiet', 'A fleet keeps no addresses or lines; use opannotate on a host.'));
	else
		detail.append(make('div.bar.quiet', scene.now.frames.self.samples[frame] ?
			`The page holds the code of ${formatMany(DATA.listings.length, 'hot function')}; ` +
				'opannotate shows any other.' :
			'No sample fell in its own code.'));
}
