/* One function: its callers, its callees and its code. Until one is chosen, it is the leading one. */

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
		const parent = NODES.parent[node], callee = NODES.frame[node];
		const caller = NODES.frame[NODES.wait[parent] === parent && parent ? NODES.parent[parent] : parent];

		if (NODES.wait[node] === node)
			return -1;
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
	const { view, now, old, comparison } = scene, amounts = sumNeighbours(now, frame, side);
	const oldAmounts = old && sumNeighbours(old, frame, side);
	const neighbours = [...amounts.samples.keys()]
		.filter(id => amounts.samples[id] || oldAmounts?.samples[id])
		.map(id => ({ id, is: now.part(amounts, id), was: old && oldAmounts ? old.part(oldAmounts, id) : NO_PART }))
		.map(each => ({ ...each, weight: comparison?.weight(each.was, each.is) ?? each.is.period }))
		.sort((a, b) => b.weight - a.weight);
	const rows = neighbours.slice(0, MAX_NEIGHBOURS).map(({ id, is, was }) => makeRow(`${side}-${id}`, [
		comparison ? makeChangeCell(comparison, was, is) : makeMeterCell(is, formatShare(is.share)),
		makeNameCell(isFunction(id) ? '' : '.quiet', DATA.names[id], makeNameLead(scene, FRAMES.kind[id], was, is)),
	], () => change(isFunction(id) ? { symbol: id } :
		FRAMES.role[id] === ROLE.group && HAS_SEVERAL_GROUPS ? narrowTo(view, { group: id }) : {})));
	const title = neighbours.length > rows.length ?
		`${side}: ${rows.length} of ${formatCount(neighbours.length)}` : side + (rows.length ? '' : ': none');
	const box = make('div', makeTable([make('th.number', old ? 'Change' : 'Total'), make('th', title)], rows));

	box.id = side.toLowerCase();
	box.tabIndex = -1;
	box.style.setProperty('--full', String(now.part(now.frames.total, frame).share || 1));
	return box;
}

/**
 * Of the functions that the table lists, the hottest or, in a difference, the one that changed
 * most. Where self does not tell, as among pure callers, the total does. -1 if there is none.
 * @param {Scene} scene
 */
function leadingFunction(scene) {
	const { now, old, comparison } = scene;
	const weigh = (/** @type {'self'|'total'} */ key, /** @type {number} */ frame) => comparison && old ?
		comparison.weight(old.part(old.frames[key], frame), now.part(now.frames[key], frame)) :
		now.frames[key].period[frame];
	let best = { frame: -1, self: -1, total: -1 };

	for (let frame = 0; frame < FRAMES.count; frame++) {
		if (!isListed(scene, frame) || !(now.frames.total.samples[frame] || old?.frames.total.samples[frame]))
			continue;

		const self = weigh('self', frame), total = weigh('total', frame);

		if (self > best.self || (self === best.self && total > best.total))
			best = { frame, self, total };
	}
	return best.frame;
}

/**
 * @param {Scene} scene
 * @param {number} frame
 */
function makeDetailHead(scene, frame) {
	const entry = makeEntry(scene, 'frames', frame), name = make('h2', entry.name);
	const { view, comparison } = scene;
	const amount = (/** @type {Part} */ now, /** @type {Part} */ old) => comparison?.describe(comparison.of(old, now)) ??
		`${formatShare(now.share)}${formatBase(view)} (${formatAmount(scene.now, now)})`;
	const facts = [describeFrame(frame), `self ${amount(entry.self, entry.oldSelf)}`];

	name.title = entry.name;
	if (DATA.hasStacks)
		facts.push(`total ${entry.isShort ? '≥' : ''}${amount(entry.total, entry.oldTotal)}`);
	if (hasWaits(scene.now.series) && entry.self.samples)
		facts.push(describeStates(entry.states));
	if (FRAMES.isPartial[frame])
		facts.push('some calls were folded');
	return [name, make('span.quiet', facts.join(' · '))];
}

/**
 * @param {Scene} scene
 * @param {ChangeView} change
 */
function drawDetail(scene, change) {
	const frame = scene.symbol, isGone = !scene.now.frames.total.samples[frame], detail = byId('detail');
	const listing = isGone ? undefined : DATA.listings.find(each => each.frame === frame);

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
	else if (isGone && scene.view.againstRest)
		detail.append(make('div.bar.quiet', 'The span has no sample of it.'));
	else if (isGone)
		detail.append(make('div.bar.quiet', 'The new side has no sample of it, and the code is the new side’s.'));
	else if (DATA.isFleet)
		detail.append(make('div.bar.quiet', 'A fleet keeps no addresses or lines; use opannotate on a host.'));
	else
		detail.append(make('div.bar.quiet',
			`The page holds the code of ${formatMany(DATA.listings.length, 'hot function')}; opannotate shows any other.`));
}
