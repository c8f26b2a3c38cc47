# optrace on arm64 and an older kernel, with kprobes. OPLENS_KERNEL_DEBUG=FOLDER adds the test that
# needs the kernel's debug package, which is downloaded and kept there.

load ../lib
load ../trace
load guest

setup() {
	scratch_setup
	need jq
}

@test "kprobes give arguments, results and stacks that reach the program" {
	scene probes
	is '.[-1] | [.values.path, .stack[0].symbol, .stack[0].image]' \
		'["/nonexistent/untouched","do_sys_openat2","kernel"]' entry.json
	is '.[-1].stack[1].symbol | test("sys_open")' true entry.json
	is '.[-1].stack | any(.symbol == "main")' true entry.json
	is '.[-1] | [.values.retval, .stack[0].symbol, (.stack[1].symbol | test("sys_open"))]' \
		'[-2,"do_sys_openat2",true]' return.json
	is '.[0].count > 0' true module.json
}

@test "uprobes that are armed one by one follow children and libraries, and fire once" {
	scene probes
	is 'map(.values.n)' '[1,2,3,0]' family.json
	is '.[0:4] | map([.stack[0:2][].symbol, .values[]])' \
		'[["inspect","main",1,"square","never read"],["inspect","main",2],["inspect","main",-2],["relay","outer",2]]' \
		values.json
	is 'map(.values.arg1)' '[null,1,null,2]' plugin.json
	is '.[0].count' 1 vfork.json
}

@test "calls are timed in a program and in the kernel" {
	scene probes
	is 'map({(.function): .}) | add | [.step.count, .do_sys_openat2.median_ns > 0]' '[3,true]' \
		latency.json
	is '.[0] | [.stack[0:2][].symbol, .values.retval, .duration_ns > 0]' '["relay","outer",2,true]' \
		slow.json
	is '.[0] | [.count, .median_ns >= 2e6]' '[2,true]' tails.json
}

@test "a child's exit interrupts no call" {
	scene probes
	is 'map(.count)' '[2]' waiter.json
}

@test "hardware breakpoints serve a plain user" {
	scene probes
	is 'map(.values.n)' '[1,2,3,0]' breakpoints.json
}

@test "the whole machine is traced, but for optrace itself, and kill -9 leaves nothing armed" {
	scene probes
	is 'map(select(.function == "step") | .values.n)' '[0,1]' everywhere.json
	is 'any(.values.path == "/nonexistent/untouched")' true everywhere.json
	is 'any(.values.filename == "/programs/traced")' true everywhere.json
	is 'any(.comm == "optrace")' false everywhere.json
	grep -q do_sys_openat2 armed.txt
	[ ! -s left.txt ]
}

@test "a line of getname_flags, found by its text, gives the path of each file opened" {
	[ -n "${OPLENS_KERNEL_DEBUG:-}" ] || skip "a gigabyte to download: set OPLENS_KERNEL_DEBUG=FOLDER"
	HOME=$GUEST_HOME "$SOURCE/tests/guest/kernel-debug" "$OPLENS_KERNEL_DEBUG/debug"
	HOME=$GUEST_HOME "$SOURCE/tests/guest/run" "$OPLENS_KERNEL_DEBUG" kernel-lines
	cd "$OPLENS_KERNEL_DEBUG/kernel-lines"
	cat log
	[ "$(cat status)" = 0 ]
	is 'map(.values.pathname)[-2:]' '["first","second"]' hits.json
	is 'any(.source | test("result->uptr = filename"))' true lines.json
}
