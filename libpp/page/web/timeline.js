/* The load over time, by kind of code and of wait. Dragging across it chooses a span. */

const TIMELINE = { height: 66, top: 4, floor: 48, margin: 10, labelSpacing: 150 };

/** Where each slot lies, from 0 to 1. A long time without samples is drawn short. */
function placeSlots() {
	const whole = DATA.slots.reduce((sum, slot) => sum + slot.end - slot.start, 0);
	let at = 0;
	const places = DATA.slots.map((slot, index) => {
		const gap = index ? slot.start - DATA.slots[index - 1].end : 0;
		const left = at + Math.min(gap, whole / 20);

		at = left + Math.max(slot.end - slot.start, whole / 400, 1);
		return { left, right: at };
	});

	return places.map(({ left, right }) => ({ left: left / at, right: right / at }));
}

class TimelinePanel {
	/**
	 * @param {Scene} scene
	 * @param {ChangeView} change
	 */
	constructor(scene, change) {
		this.scene = scene;
		this.change = change;
		this.canvas = byId('timeline');
		this.places = placeSlots();
		/** By slot and kind: all that is in the group, and the part that a search found. */
		this.all = this.found = new Amounts(0);
		/** The end of the span that stays, and the end that moves. */
		this.anchor = this.reach = -1;
		this.isDragging = false;

		byId('timeline-panel').hidden = DATA.slots.length < 2;
		this.canvas.addEventListener('pointerdown', event => this.press(event));
		this.canvas.addEventListener('pointermove', event => this.move(event));
		this.canvas.addEventListener('pointerup', () => this.release());
		this.canvas.addEventListener('pointercancel', () => this.show(this.scene));
		this.canvas.addEventListener('pointerleave', event => showTip(event, []));
		this.canvas.addEventListener('keydown', event => this.step(event));
		byId('against-rest').addEventListener('click',
			() => change({ againstRest: !this.scene.view.againstRest, sort: '' }));
		new ResizeObserver(() => this.paint()).observe(this.canvas);
	}

	/** @param {Scene} scene */
	show(scene) {
		const { from, to } = scene.view, slots = DATA.slots.length;
		const under = scene.found && findNodes(scene.found, scene.now).under;

		this.scene = scene;
		this.isDragging = false;
		byId('against-rest').hidden = !hasRest(scene.view);
		byId('against-rest').ariaPressed = String(scene.view.againstRest);
		if (from !== this.first || to !== this.last)
			[this.anchor, this.reach] = [from, to];
		this.all = new Amounts(slots * KINDS.length);
		this.found = under ? new Amounts(slots * KINDS.length) : this.all;
		for (let row = 0; row < ROWS.count; row++) {
			const slot = ROWS.cell[row] - scene.now.series * slots, node = ROWS.node[row];

			if (slot < 0 || slot >= slots || !scene.now.isOf(NODES.group[node], ROWS.process[row]))
				continue;

			const id = slot * KINDS.length + FRAMES.kind[NODES.frame[NODES.wait[node] || node]];

			if (!NODES.isFolded[node])
				this.all.addRow(id, row);
			if (under?.[node])
				this.found.addRow(id, row);
		}
		this.paint();
	}

	get first() {
		return Math.min(this.anchor, this.reach);
	}

	get last() {
		return Math.max(this.anchor, this.reach);
	}

	/**
	 * @param {number} first slot
	 * @param {number} last slot
	 */
	load(first, last) {
		const sum = (/** @type {Float64Array} */ values) =>
			values.subarray(first * KINDS.length, (last + 1) * KINDS.length).reduce((a, b) => a + b, 0);
		const ms = DATA.slots.slice(first, last + 1).reduce((on, slot) => on + slot.on, 0);

		return { samples: sum(this.all.samples), rate: sum(this.all.period) / Math.max(ms, 1) };
	}

	/** @param {number} rate events in a millisecond */
	formatRate(rate) {
		const { series } = this.scene.now;

		return DATA.series[series].isClock ? `${(rate / 1e6).toFixed(2)} ${hasWaits(series) ? 'threads' : 'CPUs'}` :
			`${formatCount(Math.round(rate * 1e3))} a second`;
	}

	/**
	 * @param {number} first slot
	 * @param {number} last slot
	 */
	describe(first, last) {
		const { samples, rate } = this.load(first, last);
		const lines = [formatSpan(first, last), `${formatMany(samples, 'sample')}, ${this.formatRate(rate)}`];
		const states = STATES.map(() => 0);

		if (!hasWaits(this.scene.now.series) || !samples)
			return lines;
		for (let id = first * KINDS.length; id < (last + 1) * KINDS.length; id++)
			states[Math.max(id % KINDS.length - KIND_OTHER, 0)] += this.all.period[id];
		return [lines[0], `${this.formatRate(rate)}, ${describeStates(states)}`];
	}

	describeChoice() {
		const { comparison, now, old, view } = this.scene, words = this.describe(this.first, this.last);

		if (!view.againstRest || !comparison || !old || this.isDragging)
			return words.join(': ');
		return `the rest → ${words[0]}: ${comparison.describe(
			comparison.of(old.part(old.total, 0), now.part(now.total, 0), TOTAL_SIGMAS))}`;
	}

	/** @param {number} place from 0 to 1 */
	toX(place) {
		return TIMELINE.margin + Math.round(place * (this.canvas.clientWidth - 2 * TIMELINE.margin));
	}

	paint() {
		const pen = prepareCanvas(this.canvas, TIMELINE.height);
		const peak = Math.max(...DATA.slots.map((_, slot) => this.load(slot, slot).rate));

		DATA.slots.forEach((_, slot) => {
			const strength = this.first < 0 || (slot >= this.first && slot <= this.last) ? 1 : 0.35;

			pen.globalAlpha = strength / 4;
			if (this.found !== this.all)
				this.paintBar(pen, this.all, slot, peak);
			pen.globalAlpha = strength;
			this.paintBar(pen, this.found, slot, peak);
		});
		pen.globalAlpha = 1;
		this.paintAxis(pen);
		if (this.first >= 0) {
			const left = this.toX(this.places[this.first].left);

			pen.strokeStyle = this.scene.palette.accent;
			pen.lineWidth = 2;
			pen.strokeRect(left, 2, this.toX(this.places[this.last].right) - left, TIMELINE.floor - 1);
		}
		byId('timeline-status').textContent = (IS_DIFFERENCE ? 'the new side; ' : '') +
			(this.first < 0 ? `peak ${this.formatRate(peak)}; drag to choose a span` : this.describeChoice()) +
			(IS_DIFFERENCE && this.first >= 0 ? '; its rate is compared with that of all the old side' : '');
	}

	/**
	 * @param {CanvasRenderingContext2D} pen
	 * @param {Amounts} amounts
	 * @param {number} slot
	 * @param {number} peak
	 */
	paintBar(pen, amounts, slot, peak) {
		const left = this.toX(this.places[slot].left), width = this.toX(this.places[slot].right) - left;
		const scale = (TIMELINE.floor - TIMELINE.top) / peak / Math.max(DATA.slots[slot].on, 1);
		let y = TIMELINE.floor;

		KINDS.forEach((_, kind) => {
			const height = amounts.period[slot * KINDS.length + kind] * scale || 0;

			/* In a comparison, blue and red mean that something shrank or grew. */
			pen.fillStyle = this.scene.comparison ?
				this.scene.palette.mark(KIND_OTHER) : this.scene.palette.mark(kind);
			pen.fillRect(left, Math.round(y - height), width > 3 ? width - 1 : width,
				Math.round(y) - Math.round(y - height));
			y -= height;
		});
	}

	/** @param {CanvasRenderingContext2D} pen */
	paintAxis(pen) {
		let free = 0, day = formatMoment(DATA.slots[0].start).slice(0, 10);

		pen.fillStyle = this.scene.palette.quiet;
		DATA.slots.forEach((slot, index) => {
			const x = this.toX(this.places[index].left), moment = formatMoment(slot.start);
			const label = moment.startsWith(day) ? moment.slice(11) : moment.slice(5, 16);

			if (x < free || x + pen.measureText(label).width + 8 > this.canvas.clientWidth)
				return;
			pen.fillRect(x, TIMELINE.floor + 2, 1, 12);
			pen.fillText(label, x + 4, TIMELINE.floor + 10);
			free = x + TIMELINE.labelSpacing;
			day = moment.slice(0, 10);
		});
	}

	/** @param {PointerEvent} event */
	slotAt(event) {
		const x = event.clientX - this.canvas.getBoundingClientRect().left;
		const slot = this.places.findIndex(place => x < this.toX(place.right));

		return slot < 0 ? this.places.length - 1 : slot;
	}

	/** @param {PointerEvent} event */
	press(event) {
		if (event.button)
			return;
		this.canvas.setPointerCapture(event.pointerId);
		this.isDragging = true;
		this.anchor = this.reach = this.slotAt(event);
		this.paint();
	}

	/** @param {PointerEvent} event */
	move(event) {
		const slot = this.slotAt(event);

		showTip(event, this.isDragging ? [] : this.describe(slot, slot));
		if (this.isDragging) {
			this.reach = slot;
			this.paint();
		}
	}

	/** Choosing the same span again clears it. */
	release() {
		const { from, to } = this.scene.view, isSame = from === this.first && to === this.last;

		if (this.isDragging)
			this.change(isSame ? { from: -1, to: -1 } : { from: this.first, to: this.last });
	}

	/** @param {KeyboardEvent} event */
	step(event) {
		const last = DATA.slots.length - 1;
		const slot = { ArrowLeft: this.reach - 1, ArrowRight: this.reach + 1, Home: 0, End: last }[event.key];
		const hadSpan = this.anchor >= 0;

		if (slot === undefined || event.altKey)
			return;
		event.preventDefault();
		this.reach = Math.max(0, Math.min(slot, last));
		if (!event.shiftKey || !hadSpan)
			this.anchor = this.reach;
		this.change({ from: this.first, to: this.last }, hadSpan ? 'replace' : undefined);
	}
}
