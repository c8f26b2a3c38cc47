/* A function's source or instructions, with the samples that are chosen. */

/** @typedef {{row: HTMLElement, share: number}} ListedRow */

/**
 * By instruction; the last is their sum.
 * @param {Listing} listing
 * @param {Sums} sums
 */
function sumHits(listing, sums) {
	const hits = new Amounts(listing.instructionCount + 1), reader = new DigitReader(listing.hits);

	while (reader.at < listing.hits.length) {
		const instruction = reader.next(), group = reader.next(), cell = reader.next();

		reader.nextAmount(Math.floor(cell / DATA.slots.length));
		if (sums.holds(cell, group)) {
			hits.take(instruction, reader);
			hits.take(listing.instructionCount, reader);
		}
	}
	return hits;
}

/**
 * @param {number} samples
 * @param {number} share of the function
 * @param {string} place
 * @param {string} text
 * @returns {ListedRow}
 */
function makeCodeRow(samples, share, place, text) {
	return {
		share,
		row: make('tr', make('td.number', samples ? formatShare(share) : ''),
			make('td.number.quiet', samples ? formatCount(samples) : ''),
			make('td.number.quiet', place), make('td', text)),
	};
}

/**
 * @param {'gap'|'origin'} style
 * @param {string} text
 * @returns {ListedRow}
 */
function makeRemarkRow(style, text) {
	const cell = make('td', text);

	cell.setAttribute('colspan', style === 'gap' ? '4' : '1');
	return {
		share: 0,
		row: make(`tr.${style}`, ...(style === 'gap' ? [] : [make('td'), make('td'), make('td')]), cell),
	};
}

/** @param {string} path */
function baseName(path) {
	return path.slice(path.lastIndexOf('/') + 1);
}

/**
 * @param {Listing} listing
 * @param {Amounts} hits
 */
function listSource(listing, hits) {
	const lineCount = listing.lines[listing.lines.length - 1][0] + 1;
	const lines = new Amounts(lineCount + 1), whole = hits.period[listing.instructionCount];
	const row = (/** @type {number} */ id, /** @type {string} */ place, /** @type {string} */ text) =>
		makeCodeRow(lines.samples[id], lines.period[id] / whole || 0, place, text);
	const rows = [];

	for (const [index, , , line] of listing.instructions)
		lines.add(line < 0 || line >= lineCount ? lineCount : line, hits, index);
	for (const [index, number, text, file] of listing.lines) {
		if (file !== undefined) {
			rows.push(makeRemarkRow('gap', `${baseName(file)}:${number}`));
			rows[rows.length - 1].row.title = file;
		}
		rows.push(row(index, String(number), text));
	}
	if (lines.samples[lineCount])
		rows.push(row(lineCount, '', '(code that has no source line)'));
	return rows;
}

/**
 * @param {Listing} listing
 * @param {Amounts} hits
 */
function listAssembly(listing, hits) {
	const whole = hits.period[listing.instructionCount], origins = new Map(), rows = [];
	const leftOut = (/** @type {number} */ count) =>
		makeRemarkRow('gap', `⋯ ${formatMany(count, 'instruction')} without samples`);
	let next = 0, lastLine = -1, path = '';

	for (const [index, number, text, file] of listing.lines)
		origins.set(index, `${baseName(path = file ?? path)}:${number}  ${text.trim()}`);
	for (const [index, address, text, line, isAfterGap] of listing.instructions) {
		if (index > next)
			rows.push(leftOut(index - next));
		else if (isAfterGap && index && text)
			rows.push(makeRemarkRow('gap', '⋯'));
		if (line !== lastLine && origins.has(line))
			rows.push(makeRemarkRow('origin', origins.get(line)));
		rows.push(makeCodeRow(hits.samples[index], hits.period[index] / whole || 0, address, text));
		[next, lastLine] = [index + 1, line];
	}
	if (next < listing.instructionCount)
		rows.push(leftOut(listing.instructionCount - next));
	return rows;
}

/**
 * Appends the listing to `parent`, scrolled to its hottest row.
 * @param {HTMLElement} parent
 * @param {Scene} scene
 * @param {Listing} listing
 * @param {ChangeView} change
 */
function drawListing(parent, { view, now }, listing, change) {
	const hasLines = listing.lines.length > 0, hasText = listing.lines.some(line => line[2]);
	const hasCode = listing.instructions.some(instruction => instruction[2]);
	const hasSource = hasText || (hasLines && !hasCode), isAssembly = view.assembly || !hasSource;
	const hits = sumHits(listing, now), rows = (isAssembly ? listAssembly : listSource)(listing, hits);
	const elsewhere = now.frames.self.samples[listing.frame] - hits.samples[listing.instructionCount];
	const hottest = rows.reduce((a, b) => b.share > a.share ? b : a, rows[0]);
	const choice = make('span.choice'), box = make('div');
	const remarks = [
		isAssembly && listing.codeProblem && `Code: ${listing.codeProblem}`,
		(!isAssembly || (hasCode && !hasSource)) && listing.sourceProblem && `Source: ${listing.sourceProblem}`,
		elsewhere > 0 && `${formatMany(elsewhere, 'sample')} of another build or compilation are not here`,
	].filter(Boolean).join('; ');
	const note = make('span.quiet.remark', remarks ||
		`shares of this function’s own samples${IS_DIFFERENCE ? ', on the new side' : ''}`);

	[choice.id, box.id, box.tabIndex, note.title] = ['code', 'listing', 0, remarks];
	fillChoice(choice, [...(hasSource ? ['Source'] : []), hasCode ? 'Assembly' : 'Addresses'],
		Number(isAssembly && hasSource),
		index => change({ assembly: index === 1 }));
	for (const { row, share } of rows)
		if (share)
			row.style.setProperty('--hot', String(0.06 + 0.4 * share / hottest.share));
	box.append(make('table', ...rows.map(({ row }) => row)));
	parent.append(make('div.bar', choice, note), box);
	box.scrollTop = (hottest?.row.offsetTop ?? 0) - box.clientHeight / 2 + 10;
}
