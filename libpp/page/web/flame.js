/* The flame graph, with its root at the top. Only the rows in sight are painted. */

const FLAME = { row: 17, narrowest: 1, narrowestLabel: 26, callersInSight: 3, marker: 4 };

/**
 * One that has `narrow` stands for that many children of its branch.
 * @typedef {{branch: Branch, x: number, width: number, narrow?: number}} Box
 */

/**
 * The boxes of each row, from left to right.
 * @param {Branch} zoomed
 * @param {number} width
 */
function layOutFlame(zoomed, width) {
	/** @type {Box[][]} */
	const rows = zoomed.path.map(branch => [{ branch, x: 0, width }]);
	const scale = width / zoomed.width;

	for (;;) {
		/** @type {Box[]} */
		const next = [];

		for (const { branch, x: start, narrow } of rows[rows.length - 1]) {
			let x = start;
			const rest = { branch, x, width: 0, narrow: 0 };

			for (const child of narrow ? [] : branch.children) {
				if (child.width * scale >= FLAME.narrowest) {
					next.push({ branch: child, x, width: child.width * scale });
					rest.x = x += child.width * scale;
				} else {
					rest.width += child.width * scale;
					rest.narrow++;
				}
			}
			if (rest.narrow)
				next.push(rest);
		}
		if (!next.length)
			return rows;
		rows.push(next);
	}
}

/**
 * @param {Scene} scene
 * @param {Box} box
 */
function describeBox(scene, { branch, narrow }) {
	const { now, old, frame } = branch, { view, comparison } = scene;
	const lines = [DATA.names[frame], describeFrame(frame)];
	const hasSelf = !view.inverted && isFunction(frame) && !hasWaits(scene.now.series);

	if (narrow)
		return [`${formatMany(narrow, 'frame')} too narrow to draw`, 'zoom in, or see the table'];
	if (comparison)
		return [...lines, comparison.describe(comparison.of(old, now)),
			`${formatCount(old.samples)} → ${formatMany(now.samples, 'sample')}`];
	return [...lines, `${formatShare(now.share)}${formatBase(view)}, ${formatAmount(scene.now, now)}` +
		(hasSelf ? `; self ${formatShare(scene.now.part(scene.now.self, branch.node).share)}` : '')];
}

/**
 * What is said under the graph while nothing in it is pointed at.
 * @param {Scene} scene
 */
function hintAtFlame({ view, now, old }) {
	const name = DATA.processes[view.process] ?? DATA.names[view.group] ?? 'Everything', sides = nameSides(view);

	if (!now.samples && !old?.samples)
		return 'No samples are chosen.';
	if (old && !now.samples)
		return `${name} is gone: it had ${formatMany(old.samples, 'sample')}. The widths are ${sides.old}’s.`;
	if (old && !old.samples)
		return `${name} is new: ${sides.old} has no sample of it.`;
	if (!DATA.hasStacks)
		return 'These samples have no stacks, so functions lie under their images. ' +
			(DATA.hasArcs ? 'opreport -c shows their calls.' : 'Record with operf -g to see callers.');
	return `Click a frame to zoom. ${view.inverted ? 'Callers' : 'Callees'} lie below it.`;
}

/**
 * What a click on a branch does. An application or an image takes the whole page with it.
 * @param {View} view
 * @param {Branch} branch
 * @returns {Partial<View>}
 */
function stepToBranch(view, { frame, address, parent }) {
	const inGroup = (/** @type {number} */ group) => ({ group: HAS_SEVERAL_GROUPS ? group : -1 });

	switch (FRAMES.role[frame]) {
	case ROLE.all:
		return { zoom: '', group: -1, process: -1, image: -1 };
	case ROLE.group:
		return { ...narrowTo(view, { group: frame }), ...inGroup(frame) };
	case ROLE.image:
		return {
			...narrowTo(view, { image: FRAMES.image[frame] }),
			...(parent && !view.inverted ? inGroup(parent.frame) : {}),
			zoom: address,
		};
	default:
		return { zoom: address, symbol: isFunction(frame) ? frame : view.symbol };
	}
}

class FlamePanel {
	/**
	 * @param {Scene} scene
	 * @param {ChangeView} change
	 */
	constructor(scene, change) {
		this.scene = scene;
		this.change = change;
		this.canvas = byId('flame');
		this.scroller = byId('flame-scroll');
		this.trunk = this.zoomed = makeTrunk(scene);
		/** @type {Box[][]} */
		this.rows = [];
		/** Where the keyboard is. @type {Branch|null} */
		this.cursor = null;
		/** @type {Partial<View>|null} */
		this.wayToMatch = null;
		/** The row of the nearest match that is out of sight; -1 if none is drawn. */
		this.matchDepth = -1;

		this.canvas.addEventListener('click', event => this.choose(this.boxAt(event)?.branch));
		this.canvas.addEventListener('pointermove', event => {
			const box = this.boxAt(event);

			this.canvas.style.cursor = box ? '' : 'default';
			showTip(event, box ? describeBox(this.scene, box) : []);
		});
		this.canvas.addEventListener('pointerleave', event => showTip(event, []));
		this.scroller.addEventListener('scroll', () => this.paint());
		this.scroller.addEventListener('keydown', event => this.step(event));
		this.scroller.addEventListener('blur', () => this.point(null));
		byId('to-match').addEventListener('click', () => this.goToMatch());
		new ResizeObserver(() => this.layOut()).observe(this.scroller);
	}

	/** @param {Scene} scene */
	show(scene) {
		const { view, now, old, oldWidths } = this.trunk.scene, hadZoom = this.zoomed.address;

		this.scene = scene;
		if (now !== scene.now || old !== scene.old || view.inverted !== scene.view.inverted ||
			oldWidths !== scene.oldWidths)
			this.trunk = makeTrunk(scene);
		this.wayToMatch = findWayToMatch(scene);
		this.zoomed = this.trunk.follow(scene.view.zoom);
		this.layOut();
		if (this.zoomed.address !== hadZoom)
			this.scroller.scrollTop = (this.zoomed.depth - FLAME.callersInSight) * FLAME.row;
		this.point(this.cursor && this.zoomed);
	}

	layOut() {
		const extent = byId('flame-extent');

		this.rows = this.trunk.width ? layOutFlame(this.zoomed, extent.clientWidth) : [];
		extent.style.height = `${Math.max(this.rows.length * FLAME.row, this.scroller.clientHeight)}px`;
		this.paint();
	}

	paint() {
		const { scrollTop, clientHeight } = this.scroller, pen = prepareCanvas(this.canvas, clientHeight);
		const first = Math.floor(scrollTop / FLAME.row);

		this.rows.slice(first, first + Math.ceil(clientHeight / FLAME.row) + 1).forEach((row, index) => {
			for (const box of row)
				this.paintBox(pen, box, (first + index) * FLAME.row - Math.round(scrollTop));
		});
		this.pointToMatches(pen, first, Math.floor((scrollTop + clientHeight + 1) / FLAME.row));
	}

	/**
	 * Marks the edge above each match that lies too deep to be seen, and offers the way there.
	 * @param {CanvasRenderingContext2D} pen
	 * @param {number} first row in sight
	 * @param {number} end of the rows in sight
	 */
	pointToMatches(pen, first, end) {
		const { found, palette } = this.scene, button = byId('to-match');
		const matches = !found ? [] : this.rows.flat().filter(box => !box.narrow && found[box.branch.frame]);
		const below = matches.filter(box => box.branch.depth >= end);
		const above = matches.filter(box => box.branch.depth < first);

		pen.globalAlpha = 1;
		pen.fillStyle = palette.text;
		for (const { x, width } of below)
			pen.fillRect(x, this.scroller.clientHeight - FLAME.marker, Math.max(width - 1, 2), FLAME.marker);
		this.matchDepth = (below[0] ?? above.at(-1))?.branch.depth ?? -1;
		button.hidden = this.matchDepth < 0 && (matches.length > 0 || !this.wayToMatch);
		button.textContent = below.length ? `↓ ${formatCount(below.length)} below` :
			above.length ? `↑ ${formatCount(above.length)} above` : 'Zoom to a match';
	}

	goToMatch() {
		if (this.matchDepth >= 0)
			this.scroller.scrollTop = (this.matchDepth - FLAME.callersInSight) * FLAME.row;
		else
			this.change(this.wayToMatch ?? {});
		this.paint();
		if (byId('to-match').hidden)
			this.scroller.focus();
	}

	/** @param {Branch} branch */
	colourOf({ frame, node, now, old }) {
		const { palette, comparison } = this.scene, change = comparison?.of(old, now);

		if (!change)
			return NODES.wait[node] && NODES.wait[node] !== node ?
				palette.withinWait(stateOf(node)) : palette.frame(frame);
		return palette.change(change.isSure ? change.size / Math.max(change.now, change.old) : 0);
	}

	/**
	 * @param {CanvasRenderingContext2D} pen
	 * @param {Box} box
	 * @param {number} y
	 */
	paintBox(pen, { branch, x, width, narrow }, y) {
		const { palette, found, view } = this.scene, { frame } = branch;
		const snap = (/** @type {number} */ at) => Math.round(at * devicePixelRatio) / devicePixelRatio;
		const left = snap(x), shown = snap(x + width) - left - (width > 3 ? 1 : 0);
		const isFaint = (found && !found[frame]) || (view.image >= 0 && FRAMES.image[frame] !== view.image);

		pen.globalAlpha = narrow || isFaint ? 0.3 : branch.depth < this.zoomed.depth ? 0.55 : 1;
		if (narrow) {
			pen.fillStyle = palette.quiet;
			for (let at = left; at < left + shown; at += 2)
				pen.fillRect(at, y, 1, FLAME.row - 1);
			return;
		}
		pen.fillStyle = this.colourOf(branch);
		pen.fillRect(left, y, shown, FLAME.row - 1);
		pen.globalAlpha = isFaint ? 0.5 : 1;
		pen.fillStyle = pen.strokeStyle = palette.text;
		if (width >= FLAME.narrowestLabel)
			pen.fillText(fitName(pen, DATA.names[frame], width - 7), left + 3, y + FLAME.row / 2);
		if (branch === this.cursor || frame === view.symbol) {
			pen.globalAlpha = 1;
			pen.lineWidth = branch === this.cursor ? 2 : 1;
			pen.strokeRect(left + 0.5, y + 0.5, Math.max(shown - 1, 0), FLAME.row - 2);
		}
	}

	/** @param {MouseEvent} event */
	boxAt({ offsetX, offsetY }) {
		return this.rows[Math.floor((offsetY + this.scroller.scrollTop) / FLAME.row)]
			?.find(box => offsetX >= box.x && offsetX < box.x + box.width);
	}

	/** @param {Branch} [branch] */
	choose(branch) {
		byId('tip').hidden = true;
		if (branch)
			this.change(stepToBranch(this.scene.view, branch));
	}

	/** @param {Branch|null} branch */
	point(branch) {
		this.cursor = branch;
		byId('flame-status').textContent = branch || this.zoomed.parent ?
			describeBox(this.scene, { branch: branch ?? this.zoomed, x: 0, width: 0 }).join(' · ') :
			hintAtFlame(this.scene);
		this.paint();
	}

	/** @param {KeyboardEvent} event */
	step(event) {
		const at = this.cursor ?? this.zoomed;
		const row = (/** @type {number} */ depth) =>
			(this.rows[depth] ?? []).filter(box => !box.narrow).map(box => box.branch);
		const beside = row(at.depth), index = beside.indexOf(at);
		/** @type {Record<string, Branch|null|undefined>} */
		const moves = {
			ArrowUp: at.parent,
			ArrowDown: row(at.depth + 1).find(branch => branch.parent === at),
			ArrowLeft: beside[index - 1],
			ArrowRight: beside[index + 1],
			Home: this.trunk,
		};

		if (event.key === 'Enter')
			this.choose(at);
		if (!Object.hasOwn(moves, event.key) || event.altKey)
			return;
		event.preventDefault();

		const next = moves[event.key] ?? at, y = next.depth * FLAME.row;
		const { scrollTop, clientHeight } = this.scroller;

		this.scroller.scrollTop = Math.min(y, Math.max(scrollTop, y + FLAME.row - clientHeight));
		this.point(next);
	}
}
