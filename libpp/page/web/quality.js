/* Why samples were lost, unnamed or cut short, what to do about each, and the account in full. */

const LOWER_RATE = 'sample less often, with a lower --frequency or a larger count';
const FRAME_POINTERS = 'build with -fno-omit-frame-pointer';
const NO_REMEDY = 'no setting helps';

/** The header's shares, each with the counters that explain it. */
const SHORTFALLS = [
	{ key: 'lost', title: 'Lost samples', none: 'No sample was lost.',
		counters: /^(kernel\.|dropped\.(?!idle|filtered))/ },
	{ key: 'unnamed', title: 'Unnamed samples', none: 'Every sample has a name.',
		counters: /^(unknown\.|overflow\.|unsampled$)/ },
	{ key: 'truncated', title: 'Truncated stacks', none: 'The recorder counted no stack as cut.',
		counters: /^stack\.(?!whole$)/ },
];

/**
 * By the names of libop/store/account.h.
 * @type {Record<string, string>}
 */
const REMEDIES = {
	'kernel.lost': `raise --ring-size, or ${LOWER_RATE}; with stacks, a smaller --stack-size helps too`,
	'kernel.missed': `${LOWER_RATE}, or raise kernel.perf_event_max_sample_rate`,
	'kernel.skipped': 'record a --cgroup or the whole machine, without stacks',
	'dropped.unwritten': 'make room on the disk, or choose another with --session-dir',
	'dropped.backlog': `put --session-dir on a faster disk, or ${LOWER_RATE}`,
	'dropped.oprofile': 'record again with operf',
	'unknown.maps_lost': `raise --ring-size, or ${LOWER_RATE}`,
	'unknown.guest': 'record inside the guest',
	'unknown.outside': 'record from outside the container',
	'overflow.context': 'keep less apart with --separate, or record only one --cgroup',
	'overflow.anon': 'record fewer processes, such as one --cgroup',
	unsampled: 'record as root, or sample more often with a higher --frequency',
	'stack.depth': 'ask for a larger call-graph depth',
	'stack.copy_end': `raise --stack-size, or ${FRAME_POINTERS}`,
	'stack.absent_page': FRAME_POINTERS,
	'stack.no_rule': FRAME_POINTERS,
	'stack.shed': `${LOWER_RATE}, or use a smaller --stack-size`,
};

/**
 * @param {Stat} stat
 * @param {...(Node|string)} words
 */
function makeStatRow(stat, ...words) {
	return make('tr', make('td', stat.name), make('td.number', formatCount(stat.value)),
		make('td.number', stat.whole ? formatShare(stat.value / stat.whole) : ''), make('td', ...words));
}

/**
 * The reasons for one shortfall, the largest first. An image's description is its advice.
 * @param {typeof SHORTFALLS[0]} shortfall
 */
function makeAdvice({ key, title, none, counters }) {
	const rows = DATA.sides.flatMap((side, index) => side.stats
		.filter(stat => stat.value && (stat.isImage ? key === 'unnamed' : counters.test(stat.name)))
		.sort((a, b) => b.value - a.value)
		.map(stat => {
			const where = [IS_DIFFERENCE && (index ? 'old side' : 'new side'),
				EVENT_COUNT > 1 && !stat.isImage && stat.heading].filter(Boolean).join(', ');

			return makeStatRow(stat, where && make('span.quiet', `${where}: `), stat.description,
				stat.isImage ? '' : make('div.remedy', REMEDIES[stat.name] ?? NO_REMEDY));
		}));
	const box = make('div.advice', make('h3', title), rows.length ? make('table', ...rows) : make('p.quiet', none));

	box.id = `advice-${key}`;
	box.tabIndex = -1;
	return box;
}

/** @param {Stat[]} stats */
function makeStats(stats) {
	const parts = [];
	let heading = '', table = make('table');

	for (const stat of stats.filter(each => !each.isImage)) {
		if (stat.heading !== heading)
			parts.push(make('h3', heading = stat.heading), table = make('table'));
		table.append(makeStatRow(stat, make('span.quiet', stat.description)));
	}
	return parts;
}

function fillQuality() {
	byId('quality-text').append(
		...SHORTFALLS.filter(({ key }) => key !== 'truncated' || DATA.hasStacks).map(makeAdvice),
		...DATA.sides.flatMap((side, index) => [
			make('h2', `What became of every sample${!IS_DIFFERENCE ? '' : ` of the ${index ? 'old' : 'new'} side`}`),
			...side.preamble.map(line => make('p', line)),
			...makeStats(side.stats),
		]),
		make('p.quiet', `Written by ${DATA.title}`));
}

/** @param {string} key of a shortfall */
function showAdvice(key) {
	openDialog('quality');
	byId(`advice-${key}`).focus();
}
