/* The colours of code and of change, in the theme that is on. svg.c has the light ones too. */

/** Hue, saturation and lightness, in the order of KINDS. */
const KIND_COLOURS = {
	light: [[34, 92, 70], [158, 44, 68], [212, 74, 75], [284, 56, 79], [220, 12, 84],
		[190, 22, 74], [352, 78, 74], [56, 82, 60]],
	dark: [[30, 66, 35], [162, 42, 28], [214, 50, 39], [282, 34, 42], [220, 11, 28],
		[190, 18, 36], [352, 56, 42], [56, 70, 29]],
};

class Palette {
	/** @param {'light'|'dark'} theme which the document has already */
	constructor(theme) {
		const style = getComputedStyle(document.documentElement);

		this.theme = theme;
		this.text = style.getPropertyValue('--text');
		this.quiet = style.getPropertyValue('--quiet');
		this.line = style.getPropertyValue('--line');
		this.accent = style.getPropertyValue('--accent');
	}

	/**
	 * @param {number} kind
	 * @param {number} [shade] added to the lightness
	 */
	kind(kind, shade = 0) {
		const [hue, saturation, lightness] = KIND_COLOURS[this.theme][kind];

		return `hsl(${hue} ${saturation}% ${lightness + shade}%)`;
	}

	/**
	 * Stronger, for a small patch that bears no text.
	 * @param {number} kind
	 */
	mark(kind) {
		return this.kind(kind, this.theme === 'dark' ? 14 : -10);
	}

	/**
	 * A name has the same shade wherever it is.
	 * @param {number} frame
	 */
	frame(frame) {
		const name = FRAMES.image[frame] < 0 ? '' : DATA.names[frame];
		let hash = name ? 0 : 4;

		for (let i = 0; i < name.length; i++)
			hash = (hash * 31 + name.charCodeAt(i)) >>> 0;
		return this.kind(FRAMES.kind[frame], hash % 9 - 4);
	}

	/**
	 * Paler than the frame of its kind, for the calls that a wait was made in.
	 * @param {number} state
	 */
	withinWait(state) {
		return this.kind(KIND_OTHER + state, this.theme === 'dark' ? -9 : 12);
	}

	/**
	 * As a mark.
	 * @param {number} state
	 */
	state(state) {
		return this.mark(state ? KIND_OTHER + state : KINDS.indexOf('program'));
	}

	/** @param {number} change from -1, all gone, to 1, all new */
	change(change) {
		const hue = change > 0 ? 4 : 214, size = Math.abs(change);

		if (!change)
			return this.kind(KIND_OTHER);
		return this.theme === 'dark' ?
			`hsl(${hue} ${35 + 35 * size}% ${32 + 12 * size}%)` : `hsl(${hue} 85% ${90 - 26 * size}%)`;
	}
}
