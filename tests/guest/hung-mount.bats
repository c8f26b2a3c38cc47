# A mount that hangs costs the names of its own files while it does, and nothing else.

load ../lib
load guest

@test "a hung mount stalls neither the rings nor a dump" {
	scene hung-mount
	[ "$(samples 'application=/tmp/slow/stuck' <hung.csv)" -ge 50 ]
	[ "$(samples 'application=*/three_to_one' <hung.csv)" -ge 50 ]
	[ "$(awk -f "$SOURCE/tests/csv-sum.awk" value counter=kernel.lost <stats.csv)" = 0 ]
	[ "$(samples 'application=*/three_to_one' symbol=three_parts <symbols.csv)" -gt 0 ]
	[ "$(samples 'application=/tmp/slow/stuck' symbol=three_parts <symbols.csv)" -gt 0 ]
	run -1 grep 'new worker' daemon.log
}
