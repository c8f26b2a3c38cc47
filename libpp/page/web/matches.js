/* What a search found, and the way to matches that the flame graph does not show. */

/** @param {Scene} scene */
function describeMatches({ view, found, now, old, comparison }) {
	if (!found)
		return '';

	const is = findNodes(found, now).part, was = old ? findNodes(found, old).part : NO_PART;
	const bound = [now, old].some(sums => sums && DATA.series[sums.series].folded) ? 'at least ' : '';

	if (!is.samples && !was.samples)
		return compileSearch(view.search).problem || 'nothing matched';
	return comparison ? `matched ${bound}${comparison.describe(comparison.of(was, is))}` :
		`${bound}${formatShare(is.share)}${formatBase(view)} matched`;
}

/**
 * The address of the match on the heaviest stack that has one, or "".
 * @param {Uint8Array} found
 * @param {Sums} sums
 * @param {boolean} isInverted
 */
function addressOfMatch(found, sums, isInverted) {
	const { under } = findNodes(found, sums), isUndrawn = isInverted ? NODES.isFolded : NODES.isAside;
	const { period } = sums.self, path = [];
	let heaviest = 0;

	for (let node = 1; node < NODES.count; node++)
		if (under[node] && !isUndrawn[node] && period[node] > period[heaviest])
			heaviest = node;
	for (let node = heaviest; node; node = NODES.parent[node])
		path.push(NODES.frame[node]);
	if (!isInverted)
		path.reverse();
	return path.slice(0, path.findIndex(frame => found[frame]) + 1).join('.');
}

/**
 * The step to a match that is not drawn: too narrow, outside the zoom, or only on the other side.
 * @param {Scene} scene
 * @returns {Partial<View>|null}
 */
function findWayToMatch({ view, found, now, old, oldWidths }) {
	for (const sums of oldWidths ? [old, now] : [now, old]) {
		const zoom = found && sums && addressOfMatch(found, sums, view.inverted);

		if (zoom)
			return { zoom, oldWidths: sums === old };
	}
	return null;
}
