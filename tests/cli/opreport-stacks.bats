#!/usr/bin/env bats
# opreport's call graph, totals, trees and stack filters.

load ../lib
load ../report

@test "the call graph counts recursion once" {
	printf '%s\n' '300 main left hot' '50 main rec rec rec rec hot' '50 main rec' | make_session
	expect -c <<'EOF'
samples  %        symbol name
-------------------------------------------------------------------------------
  50       14.2857  rec
  300      85.7143  left
350      87.5000  hot
  350      100.000  hot [self]
-------------------------------------------------------------------------------
  50       33.3333  rec
  100      66.6667  main
50       12.5000  rec
  50       33.3333  hot
  50       33.3333  rec [self]
  50       33.3333  rec
-------------------------------------------------------------------------------
  300      100.000  main
0              0  left
  300      100.000  hot
  0              0  left [self]
-------------------------------------------------------------------------------
0              0  main
  300      75.0000  left
  100      25.0000  rec
  0              0  main [self]
-------------------------------------------------------------------------------
EOF
}

@test "-i chooses blocks of the call graph, and -x leaves out calls to libraries" {
	demo_rows | make_session
	expect -cn -i left image:app <<'EOF'
-------------------------------------------------------------------------------
  450      100.000  app                      main
0              0  app                      left
  300      66.6667  app                      hot
  150      33.3333  libw.so                  lib_spin
  0              0  app                      left [self]
-------------------------------------------------------------------------------
EOF
	run -0 report -c -x
	[[ $output == *left* && $output != *lib_* ]]
}

@test "imported arcs make a call graph too" {
	printf '%s\n' '40 hot' 'arc 30 left hot' 'arc 10 right hot' | make_session
	expect -cn -t 1 <<'EOF'
-------------------------------------------------------------------------------
  10       25.0000  right
  30       75.0000  left
40       100.000  hot
  40       100.000  hot [self]
-------------------------------------------------------------------------------
EOF
	run -0 --separate-stderr report --tree
	[[ $stderr == *'no stacks, only the calls that -c shows'* ]]
}

@test "--inclusive puts the total beside self, once for each sample" {
	printf '%s\n' '60 main a b a b' '20 main a' '20 ... b' | make_session
	expect --inclusive <<'EOF'
samples  %        total    total %  symbol name
20       20.0000  80       80.0000  a
80       80.0000  80       80.0000  b
0              0  80       80.0000  main
0              0  20       20.0000  [truncated]
EOF
}

@test "trees, from the roots and from the sampled functions" {
	printf '%s\n' '600 main a hot' '200 main hot' '99 main a' '100 ... hot' '1 main rare' | make_session
	expect --tree image:app <<'EOF'
Branches below 0.5% are left out; --threshold=0 shows them
total    %        self     self %   image name               symbol name
1000     100.000  0              0  -                        app
900      90.0000  0              0  app                        main
699      69.9000  99        9.9000  app                          a
600      60.0000  600      60.0000  app                            hot
200      20.0000  200      20.0000  app                          hot
100      10.0000  0              0  -                          [truncated]
100      10.0000  100      10.0000  app                          hot
EOF
	expect --tree=callers -t 10 <<'EOF'
samples  %        image name               symbol name
900      90.0000  app                      hot
600      60.0000  app                        a
600      60.0000  app                          main
200      20.0000  app                        main
100      10.0000  -                          [truncated]
EOF
}

@test "rows that -i hides are not said to be below a threshold" {
	printf '%s\n' '60 main a hot' '40 main b' | make_session
	for layout in --callgraph --inclusive; do
		opreport --session-dir="$SESSION" $layout -i hot >out
		grep -q ' hot$' out
		run -1 grep -e ' b$' -e 'left out' out
	done
}

@test "--focus and --ignore take globs and regular expressions, in every report" {
	demo_rows | make_session
	[ "$(total --focus=left)" = 450 ]
	[ "$(total -l --focus=left,rec --ignore='lib_*')" = 350 ]
	[ "$(total --focus='^(left|right)$')" = 550 ]
	[ "$(total --ignore='[truncated]')" = 960 ]
	refused 'no sample is left' --focus=lef
	refused 'not a regular expression' --focus='^('
}

@test "--inline gives inlined functions their own rows and frames" {
	need cc
	cat >inl.c <<'EOF'
extern volatile int sink;
static inline __attribute__((always_inline)) void inner(void) { sink = 1; sink = 2; sink = 3; sink = 4; }
__attribute__((noinline)) void outer(void) { inner(); }
volatile int sink;
int main(void) { outer(); return 0; }
EOF
	cc -O2 -g -o inl inl.c
	printf '%s\n' "app $PWD/inl" '10 main outer+12' | make_session
	expect -ln <<<'10       100.000  outer'
	expect -n --inline <<<'10       100.000  inner [inlined]'
	[ "$(report -n --tree --inline | awk '{ printf "%s ", $6 }')" = 'inl main outer inner ' ]
	[ "$(total --inline --focus=inner)" = 10 ]
}
