/* eslint-disable no-var, no-unused-vars */

// Calls, objects, sorting, strings, JSON and regular expressions, in ECMAScript 5.
function work(seed, rounds) {
	function random(limit) {
		seed = (seed * 16807) % 2147483647;
		return seed % limit;
	}

	function fibonacci(n) {
		return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
	}

	function byName(a, b) {
		return a.name < b.name ? -1 : a.name > b.name ? 1 : a.id - b.id;
	}

	function once() {
		var rows = [];
		var totals = {};
		for (var id = 0; id < 4000; id++) {
			rows.push({ id: id, name: "row " + random(5003), price: random(10000) / 100 });
		}
		var text = JSON.stringify(rows.sort(byName));
		JSON.parse(text).forEach(function (row) {
			var key = row.name.slice(-2);
			totals[key] = (totals[key] || 0) + Math.round(row.price);
		});
		return text.match(/row \d*7"/g).length + totals["10"] + fibonacci(22);
	}

	var sum = 0;
	for (var round = 0; round < rounds * 6; round++) {
		sum += once();
	}
	return sum;
}
