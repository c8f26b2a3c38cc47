# Unwinding on arm64, where rules are wrong or missing.

load ../lib
load ../stacks
load guest

@test "arm64 stacks get past wrong rules, scratch registers and bare leaves" {
	scene unwind
	STACKS_SESSION=shared assert_stacks ';main;repeats;shares_rule;shares_rule[; ]' '> 80'
	STACKS_SESSION=scratch assert_stacks ';main;repeats;uses_scratch;counts[; ]' '> 80'
	STACKS_SESSION=bare assert_stacks ';main;repeats;bare[; ]' '> 80'
}

@test "arm64 fibers are whole at their entry" {
	local mode
	scene unwind
	for mode in context zero trampoline; do
		STACKS_SESSION=$mode assert_stacks '^odd;([^;[]*;)?fiber;repeats[; ]' '> 80'
	done
}

@test "an arm64 program with no rules is unwound by its instructions" {
	scene unwind
	STACKS_SESSION=ruleless assert_stacks ';_start;.*;main;ends_in_a_call;never_returns[; ]' '>= 95'
}
