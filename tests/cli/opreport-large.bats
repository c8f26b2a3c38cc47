#!/usr/bin/env bats
# A session with so many counts that opreport sums them by function as it names each image.

load ../lib
load ../report

@test "a large session gives each symbol the sum of its addresses" {
	awk 'BEGIN { for (i = 1; i <= 2000; i++)
		printf "app /bin/app comm=t%d\n%d hot+4\n3 hot+12\n%d cold\n1 cold+8\n", i, i, i % 7 + 1 }' | make_session
	report -l --by=thread --format=csv | awk -F, 'NR > 1 { print $13, $4, $5 }' | sort >actual
	awk 'BEGIN { for (i = 1; i <= 2000; i++)
		printf "t%d hot %d\nt%d cold %d\n", i, i + 3, i, i % 7 + 2 }' | sort | diff -u - actual
}
