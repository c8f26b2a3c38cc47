# A command that optrace holds with ptrace does what it would do alone.

load ../lib
load ../trace

setup() {
	scratch_setup
	need jq
	need_root
	need_uprobes
}

@test "a child's exit does not interrupt epoll_wait or sigtimedwait, nor move their timeouts" {
	workload waiter waiter
	optrace --count --format=json -o hits wait_beside_children -- ./waiter
	is 'map(.count)' '[2]'
}

@test "nor does it for a plain user" {
	user_setup optrace
	machine_has breakpoints as_user || skip "users have no hardware breakpoints here"
	workload waiter waiter
	as_user optrace --count wait_beside_children -- ./waiter
}

@test "a library that one thread loads does not interrupt another" {
	[ "$(uname -m)" = x86_64 ] || skip "this processor's kernel forgets an interrupted call"
	workload waiter waiter
	workload traced_plugin libplugin.so -shared -fPIC
	optrace --count --format=json -o hits plugin:plugin_prepare -- ./waiter ./libplugin.so
	is 'map(.count)' '[1]'
}

@test "a program with the leak sanitizer, and one that uses ptrace, run as they do alone" {
	workload traced sanitized -fsanitize=address
	./sanitized steps 3 || skip "the address sanitizer does not work here"
	optrace --count --format=json -o hits ./sanitized:step -- sh -c './sanitized steps 3 && true'
	is 'map(.count)' '[3]'
	cc -x c -o debugged - <<-'END'
		#include <sys/ptrace.h>
		int main(void) { return ptrace(PTRACE_TRACEME, 0, 0, 0) != 0; }
	END
	optrace --count --format=json -o hits main -- ./debugged
	is 'map(.count)' '[1]'
}

@test "a plain user's command keeps the privileges of the programs that it runs" {
	user_setup optrace
	machine_has breakpoints as_user || skip "users have no hardware breakpoints here"
	workload traced traced
	install -m 2755 -g 65533 "$(command -v id)" id
	[ "$(as_user ./id -g)" = 65533 ] || skip "no exec may gain privileges here"
	[ "$(as_user optrace -o /dev/null ./traced:step -- ./id -g)" = 65533 ]
	[ "$(as_user optrace -o /dev/null ./traced:step -- sh -c './id -g; exec ./id -g')" = $'65533\n65533' ]
}
