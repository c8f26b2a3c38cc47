/* A function's source or instructions, with the samples that are chosen. */

/** @typedef {{row: HTMLElement, share: number}} ListedRow */

/**
 * By index; the last is their sum.
 * @param {string} digits
 * @param {number} count
 * @param {Sums} sums
 */
function sumHits(digits, count, sums) {
	const hits = new Amounts(count + 1), reader = new DigitReader(digits);

	while (reader.at < digits.length) {
		const index = reader.next(), group = reader.next();

		reader.nextCell();
		if (sums.holds(reader.cell, group, reader.process)) {
			hits.take(index, reader);
			hits.take(count, reader);
		}
	}
	return hits;
}

/** The samples of a listing's rows: their own and, if the page has the calls, all that passed through. */
class CodeCounts {
	/**
	 * @param {Amounts} self
	 * @param {Amounts|null} total
	 * @param {number} whole the period that shares are of
	 */
	constructor(self, total, whole) {
		this.self = self;
		this.total = total;
		this.whole = whole;
	}

	/**
	 * @param {number} id
	 * @param {string} place
	 * @param {string} text
	 * @returns {ListedRow}
	 */
	makeRow(id, place, text) {
		const { self, total } = this, share = (total ?? self).period[id] / this.whole || 0;
		const cell = (/** @type {Amounts} */ { samples }) =>
			make('td.number.quiet', samples[id] ? formatCount(samples[id]) : '');

		return {
			share,
			row: make('tr', make('td.number', share ? formatShare(share) : ''), ...(total ? [cell(total)] : []),
				cell(self), make('td.number.quiet', place), make('td', text)),
		};
	}

	/** @param {string} place */
	makeHeadings(place) {
		const titles = ['Share', ...(this.total ? ['Total', 'Self'] : ['Samples']), place];

		return make('tr', ...titles.map(title => make('th.number', title)), make('th'));
	}

	get columnCount() {
		return this.total ? 5 : 4;
	}
}

/**
 * @param {Listing} listing
 * @param {Sums} sums
 */
function countInstructions({ frame, hits, calls, instructionCount }, sums) {
	const self = sumHits(hits, instructionCount, sums);

	if (calls === undefined)
		return new CodeCounts(self, null, self.period[instructionCount]);

	const total = sumHits(calls, instructionCount, sums);
	/* Folding can leave the function's total short of what passed through one of its calls. */
	let whole = sums.frames.total.period[frame];

	for (let id = 0; id < instructionCount; id++) {
		total.add(id, self, id);
		whole = Math.max(whole, total.period[id]);
	}
	return new CodeCounts(self, total, whole);
}

/**
 * By line; after the last line comes the code that has none.
 * @param {Listing} listing
 * @param {CodeCounts} code by instruction
 * @param {Sums} sums
 */
function countLines(listing, code, sums) {
	const count = listing.lines[listing.lines.length - 1][0] + 1;
	const self = new Amounts(count + 1), total = new Amounts(count + 1);
	const repeats = sumHits(listing.repeats ?? '', count, sums);

	for (const [index, , , line, , ...passed] of listing.instructions) {
		self.add(line < 0 || line >= count ? count : line, code.self, index);
		for (const each of passed.length ? passed : [count])
			total.add(each, code.total ?? code.self, index);
	}
	for (let line = 0; line < count; line++) {
		total.samples[line] -= repeats.samples[line];
		total.period[line] -= repeats.period[line];
	}
	return new CodeCounts(self, code.total && total, code.whole);
}

/**
 * @param {'gap'|'origin'} style
 * @param {string} text
 * @param {CodeCounts} counts
 * @returns {ListedRow}
 */
function makeRemarkRow(style, text, { columnCount }) {
	const cells = style === 'gap' ? [make('td', text)] : [make('td'), make('td', text)];

	cells[0].setAttribute('colspan', String(columnCount + 1 - cells.length));
	return { share: 0, row: make(`tr.${style}`, ...cells) };
}

/** @param {string} path */
function baseName(path) {
	return path.slice(path.lastIndexOf('/') + 1);
}

/**
 * @param {Listing} listing
 * @param {CodeCounts} counts by line
 */
function listSource(listing, counts) {
	const rest = counts.self.samples.length - 1, rows = [];

	for (const [index, number, text, file] of listing.lines) {
		if (file !== undefined) {
			rows.push(makeRemarkRow('gap', `${baseName(file)}:${number}`, counts));
			rows[rows.length - 1].row.title = file;
		}
		rows.push(counts.makeRow(index, String(number), text));
	}
	if (counts.self.samples[rest] || counts.total?.samples[rest])
		rows.push(counts.makeRow(rest, '', '(code that has no source line)'));
	return rows;
}

/**
 * @param {Listing} listing
 * @param {CodeCounts} counts by instruction
 */
function listAssembly(listing, counts) {
	const origins = new Map(), rows = [];
	const leftOut = (/** @type {number} */ count) =>
		makeRemarkRow('gap', `⋯ ${formatMany(count, 'instruction')} without samples`, counts);
	let next = 0, lastLine = -1, path = '';

	for (const [index, number, text, file] of listing.lines)
		origins.set(index, `${baseName(path = file ?? path)}:${number}  ${text.trim()}`);
	for (const [index, address, text, line, isAfterGap] of listing.instructions) {
		if (index > next)
			rows.push(leftOut(index - next));
		else if (isAfterGap && index && text)
			rows.push(makeRemarkRow('gap', '⋯', counts));
		if (line !== lastLine && origins.has(line))
			rows.push(makeRemarkRow('origin', origins.get(line), counts));
		rows.push(counts.makeRow(index, address, text));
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
function drawListing(parent, { view, now, old }, listing, change) {
	const hasLines = listing.lines.length > 0, hasText = listing.lines.some(line => line[2]);
	const hasCode = listing.instructions.some(instruction => instruction[2]);
	const hasSource = hasText || (hasLines && !hasCode), isAssembly = view.assembly || !hasSource;
	const code = countInstructions(listing, now);
	const rows = isAssembly ? listAssembly(listing, code) : listSource(listing, countLines(listing, code, now));
	const elsewhere = now.frames.self.samples[listing.frame] - code.self.samples[listing.instructionCount];
	const hottest = rows.reduce((a, b) => b.share > a.share ? b : a, rows[0]);
	const choice = make('span.choice'), box = make('div');
	const remarks = [
		isAssembly && listing.codeProblem && `Code: ${listing.codeProblem}`,
		(!isAssembly || (hasCode && !hasSource)) && listing.sourceProblem && `Source: ${listing.sourceProblem}`,
		elsewhere > 0 && `${formatMany(elsewhere, 'sample')} of another build or compilation are not here`,
		DATA.hasStacks && !code.total && 'the page has no counts of its calls; opannotate --inclusive shows them',
	].filter(Boolean).join('; ');
	const note = make('span.quiet.remark', remarks ||
		`shares of this function’s ${code.total ? 'total' : 'own samples'}` +
		(old ? `, ${view.againstRest ? 'in' : 'on'} ${nameSides(view).now}` : ''));

	[choice.id, box.id, box.tabIndex, note.title] = ['code', 'listing', 0, remarks];
	fillChoice(choice, [...(hasSource ? ['Source'] : []), hasCode ? 'Assembly' : 'Addresses'],
		Number(isAssembly && hasSource),
		index => change({ assembly: index === 1 }));
	for (const { row, share } of rows)
		if (share)
			row.style.setProperty('--hot', String(0.06 + 0.4 * share / hottest.share));
	box.append(make('table', code.makeHeadings(isAssembly ? 'Address' : 'Line'), ...rows.map(({ row }) => row)));
	parent.append(make('div.bar', choice, note), box);
	box.scrollTop = (hottest?.row.offsetTop ?? 0) - box.clientHeight / 2 + 10;
}
