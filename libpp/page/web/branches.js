/* The tree as a flame graph shows it, upright or inverted. Only what is looked at is ever made. */

class Branch {
	/**
	 * @param {Scene} scene
	 * @param {Branch|null} parent
	 * @param {number} frame
	 */
	constructor(scene, parent, frame) {
		this.scene = scene;
		this.parent = parent;
		this.frame = frame;
		/** @type {number} */
		this.depth = parent ? parent.depth + 1 : 0;
		/** Upright, its node. @type {number} */
		this.node = 0;
		/** Inverted, pairs: a sampled node, and the caller of it that is next. @type {number[]} */
		this.walks = [];
		this.now = NO_PART;
		this.old = NO_PART;
		/** @type {Branch[]|null} */
		this.known = null;
	}

	get width() {
		return (this.scene.oldWidths ? this.old : this.now).share;
	}

	/** The widest first. */
	get children() {
		return this.known ??= (this.scene.view.inverted ? this.findCallers() : this.findCallees())
			.filter(child => child.width > 0)
			.sort((a, b) => b.width - a.width || a.frame - b.frame);
	}

	/**
	 * The branches from the root down to this one.
	 * @returns {Branch[]}
	 */
	get path() {
		const path = [];

		for (let at = /** @type {Branch|null} */ (this); at; at = at.parent)
			path.push(at);
		return path.reverse();
	}

	/** As the view holds it. */
	get address() {
		return this.path.slice(1).map(branch => branch.frame).join('.');
	}

	/**
	 * The branch at an address, or the last on the way to it that has samples.
	 * @param {string} address
	 */
	follow(address) {
		let at = /** @type {Branch} */ (this);

		for (const frame of address ? address.split('.').map(Number) : []) {
			const next = at.children.find(child => child.frame === frame);

			if (!next)
				break;
			at = next;
		}
		return at;
	}

	/** @param {number} node */
	standFor(node) {
		const { now, old } = this.scene;

		this.node = node;
		this.now = now.part(now.total, node);
		this.old = old ? old.part(old.total, node) : NO_PART;
		return this;
	}

	/** @returns {Branch[]} */
	findCallees() {
		const callees = [];

		for (let node = NODES.firstChild[this.node]; node; node = NODES.next[node])
			if (!NODES.isAside[node])
				callees.push(new Branch(this.scene, this, NODES.frame[node]).standFor(node));
		return callees;
	}

	/** @returns {Branch[]} */
	findCallers() {
		/** @type {Map<number, Branch>} */
		const callers = new Map();

		for (let i = 0; i < this.walks.length; i += 2) {
			const node = this.walks[i + 1], frame = NODES.frame[node];

			if (!node)
				continue;

			const caller = callers.get(frame) ?? new Branch(this.scene, this, frame);

			callers.set(frame, caller);
			caller.walks.push(this.walks[i], NODES.parent[node]);
		}
		for (const caller of callers.values()) {
			caller.now = caller.sumWalks(this.scene.now);
			caller.old = this.scene.old ? caller.sumWalks(this.scene.old) : NO_PART;
		}
		return [...callers.values()];
	}

	/** @param {Sums} sums */
	sumWalks(sums) {
		const sum = new Amounts(1);

		for (let i = 0; i < this.walks.length; i += 2)
			sum.add(0, sums.self, this.walks[i]);
		return sums.part(sum, 0);
	}
}

/** @param {Scene} scene */
function makeTrunk(scene) {
	const trunk = new Branch(scene, null, 0).standFor(0);

	for (let node = 1; scene.view.inverted && node < NODES.count; node++)
		if (!NODES.isFolded[node] && (scene.now.self.samples[node] || scene.old?.self.samples[node]))
			trunk.walks.push(node, NODES.wait[node] || node);
	return trunk;
}
