/*
 * How much something grew between the sides of a difference, in time or events, and whether noise
 * could explain that. It is libpp/query/change.c again, for whatever part is chosen on the page;
 * the two change together, and a browser test compares them.
 */

const ROW_SIGMAS = 3;
const TOTAL_SIGMAS = 2.33;
const ASSUMED_VARIATION = 0.02;

/**
 * `fate` is "gone" or "new" for what only one side has, if that is beyond noise.
 * @typedef {{old: number, now: number, size: number, isSure: boolean, fate: string}} Change
 */

/**
 * How something varies between the runs of a side.
 * @param {SideScale} side
 * @param {Part} part
 */
function spreadOf(side, { period, runs }) {
	/* Folding can leave the runs short of their sum, so they give only its proportions. */
	const known = runs?.reduce((a, b) => a + b, 0) ?? 0, count = side.runs.length;
	const values = side.runs.map(({ run, scale }) =>
		scale * period * (runs && known && count > 1 ? runs[run] / known : 1 / count));
	const mean = values.reduce((a, b) => a + b, 0) / count;

	return { count, mean, squares: values.reduce((sum, value) => sum + (value - mean) ** 2, 0) };
}

/**
 * Student's t, turned into the normal deviate that is as rare.
 * @param {ReturnType<typeof spreadOf>} old
 * @param {ReturnType<typeof spreadOf>} now
 */
function spreadSigmas(old, now) {
	const freedom = old.count + now.count - 2, gap = now.mean - old.mean;

	if (freedom < 1)
		return Infinity;

	const variance = (old.squares + now.squares) / freedom * (1 / old.count + 1 / now.count);

	if (variance <= 0)
		return gap ? Infinity : 0;
	return (8 * freedom + 1) / (8 * freedom + 3) * Math.sqrt(freedom * Math.log1p(gap * gap / variance / freedom));
}

/** @param {PageData['slots']} slots */
function sampledMs(slots) {
	return Math.max(slots.reduce((on, slot) => on + slot.on, 0), 1);
}

/**
 * @param {number} scale
 * @returns {SideScale}
 */
function oneRun(scale) {
	return { scale, runs: [{ run: 0, scale }] };
}

/**
 * A span against the rest of the time: as rates, since they differ in length.
 * @param {Series} series
 * @param {number} from slot
 * @param {number} to slot
 * @returns {Scale}
 */
function scaleAgainstRest({ time }, from, to) {
	const perSecond = (/** @type {PageData['slots']} */ slots) => oneRun((time ? 1e-6 : 1e3) / sampledMs(slots));

	return {
		unit: !time ? 'events_per_second' : time === 'cpu' ? 'cpus' : 'threads',
		isOfShares: false,
		isExact: false,
		old: perSecond(DATA.slots.filter((_, slot) => slot < from || slot > to)),
		now: perSecond(DATA.slots.slice(from, to + 1)),
	};
}

/**
 * A span is shorter than the old side, so the two are compared as rates, and as one run each.
 * @param {Scale} rate
 * @param {number} from slot
 * @param {number} to slot
 * @returns {Scale}
 */
function scaleForSpan(rate, from, to) {
	const stretch = sampledMs(DATA.slots) / sampledMs(DATA.slots.slice(from, to + 1));

	return { ...rate, old: oneRun(rate.old.scale), now: oneRun(rate.now.scale * stretch) };
}

class Comparison {
	/**
	 * @param {{event: number, from: number, to: number}} choice
	 * @param {boolean} lacksSide whether one side has nothing of what is chosen
	 */
	constructor({ event, from, to }, lacksSide) {
		this.scale = !IS_DIFFERENCE ? scaleAgainstRest(DATA.series[event], from, to) :
			from < 0 ? DATA.scales[event].whole : scaleForSpan(DATA.scales[event].rate, from, to);
		this.lacksSide = lacksSide;
	}

	/**
	 * @param {Part} old
	 * @param {Part} now
	 */
	size(old, now) {
		const was = this.scale.old.scale * old.period, is = this.scale.now.scale * now.period;

		return Math.fround(was) === Math.fround(is) ? 0 : is - was;
	}

	/**
	 * What changes are ranked by. It is rounded, so that those tie which differ only by the arithmetic.
	 * @param {Part} old
	 * @param {Part} now
	 */
	weight(old, now) {
		return Math.fround(Math.abs(this.size(old, now)));
	}

	/**
	 * How many standard errors lie between the sides, by the larger of the two kinds of noise.
	 * @param {Part} old
	 * @param {Part} now
	 */
	sigmas(old, now) {
		const { scale } = this, was = scale.old.scale * old.period, is = scale.now.scale * now.period;
		const perSample = (/** @type {Part} */ own, /** @type {Part} */ other) =>
			scale.isExact ? 0 : own.samples ? own.period / own.samples : other.period / other.samples;
		const oldStep = scale.old.scale * perSample(old, now), newStep = scale.now.scale * perSample(now, old);
		const gap = Math.max(0, Math.abs(is - was) - (oldStep + newStep) / 2);
		const hasOneRunEach = scale.old.runs.length === 1 && scale.now.runs.length === 1;
		const variance = was * newStep + is * oldStep +
			(hasOneRunEach ? (ASSUMED_VARIATION * Math.hypot(was, is)) ** 2 : 0);

		return Math.min(gap / Math.sqrt(variance),
			spreadSigmas(spreadOf(scale.old, old), spreadOf(scale.now, now))) || 0;
	}

	/**
	 * @param {Part} old
	 * @param {Part} now
	 * @param {number} [sigmas] beyond which it is no noise
	 * @returns {Change}
	 */
	of(old, now, sigmas = ROW_SIGMAS) {
		const size = this.size(old, now);
		/* When a whole application has gone, so has its rarest function. */
		const isSure = size !== 0 && (this.lacksSide || this.sigmas(old, now) > sigmas);

		return {
			old: this.scale.old.scale * old.period,
			now: this.scale.now.scale * now.period,
			size,
			isSure,
			fate: !isSure ? '' : !now.samples ? 'gone' : !old.samples ? 'new' : '',
		};
	}

	/** @param {number} value */
	format(value) {
		return formatQuantity(this.scale.unit, value);
	}

	/** @param {Change} change */
	formatSize({ size }) {
		return `${size < 0 ? '−' : '+'}${this.format(Math.abs(size))}`;
	}

	/**
	 * As "200 ms → 300 ms (+50.0%)".
	 * @param {Change} change
	 */
	describe({ old, now, size, isSure, fate }) {
		const growth = `${size < 0 ? '−' : '+'}${Math.abs(100 * size / old).toFixed(1)}%`;
		const remarks = fate ? [fate] : [old && size ? growth : '', isSure ? '' : 'within noise'];

		return !old && !now ? 'none' :
			`${this.format(old)} → ${this.format(now)} (${remarks.filter(Boolean).join(', ')})`;
	}
}

/**
 * Its class, after a dot.
 * @param {Change} change
 */
function styleOfChange({ size, isSure }) {
	return !isSure ? '.quiet' : size > 0 ? '.grew' : '.shrank';
}
