/* Making elements. Text enters the page only as text nodes and attribute values, never as markup. */

/** @param {string} id */
function byId(id) {
	return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} tag with any classes, as in "td.number"
 * @param {...(Node|string)} children
 */
function make(tag, ...children) {
	const [name, ...classes] = tag.split('.');
	const element = document.createElement(name);

	element.classList.add(...classes);
	element.append(...children);
	return element;
}

/**
 * @param {string} label
 * @param {string} key by which the focus finds it again after a redraw
 * @param {() => void} act
 */
function makeButton(label, key, act) {
	const button = make('button', label);

	button.dataset.key = key;
	button.addEventListener('click', act);
	return button;
}

/**
 * Fills `group` with a button for each label, of which one is pressed.
 * @param {HTMLElement} group
 * @param {string[]} labels
 * @param {number} chosen
 * @param {(index: number) => void} choose
 */
function fillChoice(group, labels, chosen, choose) {
	group.replaceChildren(...labels.map((label, index) => {
		const button = makeButton(label, `${group.id}-${index}`, () => choose(index));

		button.setAttribute('aria-pressed', String(index === chosen));
		return button;
	}));
}

/** @param {string} colour */
function makeSwatch(colour) {
	const swatch = make('span.swatch');

	swatch.style.background = colour;
	return swatch;
}

/**
 * A row that a click or Enter chooses, and that the arrow keys leave for its neighbours.
 * @param {string} key
 * @param {HTMLElement[]} cells
 * @param {() => void} choose
 */
function makeRow(key, cells, choose) {
	const row = make('tr', ...cells);

	row.dataset.key = key;
	row.tabIndex = -1;
	row.addEventListener('click', choose);
	row.addEventListener('focus', () => {
		row.parentElement?.querySelector('[tabindex="0"]')?.setAttribute('tabindex', '-1');
		row.tabIndex = 0;
	});
	row.addEventListener('keydown', event => {
		const next = {
			ArrowDown: row.nextElementSibling,
			ArrowUp: row.previousElementSibling,
			Home: row.parentElement?.firstElementChild,
			End: row.parentElement?.lastElementChild,
		}[event.key];

		if (event.key === 'Enter' || event.key === ' ')
			choose();
		else if (next instanceof HTMLElement)
			next.focus();
		else
			return;
		event.preventDefault();
	});
	return row;
}

/**
 * Tab stops once among the rows: at the current one, until another has had the focus.
 * @param {HTMLElement[]} headings
 * @param {HTMLElement[]} rows
 */
function makeTable(headings, rows) {
	if (rows.length)
		(rows.find(row => row.ariaCurrent === 'true') ?? rows[0]).tabIndex = 0;
	return make('table', make('thead', make('tr', ...headings)), make('tbody', ...rows));
}

/** @param {string} id */
function openDialog(id) {
	/** @type {HTMLDialogElement} */ (byId(id)).showModal();
}

/**
 * Clears a canvas, and gives it the screen's own pixels.
 * @param {HTMLElement} element
 * @param {number} height
 */
function prepareCanvas(element, height) {
	const canvas = /** @type {HTMLCanvasElement} */ (element);
	const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));

	canvas.style.height = `${height}px`;
	canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
	canvas.height = Math.round(height * devicePixelRatio);
	pen.scale(devicePixelRatio, devicePixelRatio);
	pen.font = '11px system-ui, sans-serif';
	pen.textBaseline = 'middle';
	return pen;
}

/**
 * @param {MouseEvent} event
 * @param {string[]} lines none hides it
 */
function showTip(event, lines) {
	const tip = byId('tip');

	tip.hidden = !lines.length;
	tip.replaceChildren(...lines.map(line => make('div', line)));

	const right = document.documentElement.clientWidth - tip.offsetWidth - 6;
	const fitsBelow = event.clientY + 24 + tip.offsetHeight < innerHeight;

	tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, right))}px`;
	tip.style.top = `${event.clientY + (fitsBelow ? 18 : -tip.offsetHeight - 10)}px`;
}
