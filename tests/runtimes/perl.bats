# Perl's frames. tests/runtimes/matrix runs these with every version.

load ../lib
load ../stacks
load runtimes

scripts=$SOURCE/tests/runtimes/perl

use_perl() {
	need_bpf_source
	use_runtime perl perl
}

@test "a Perl program that was started before the daemon has whole stacks, with the shares of its own clock" {
	use_perl
	need_cgroup
	background "$RUNTIME" "$scripts/shares.pl" heavy.log
	wait_until test -s heavy.log
	profile_running 2
	assert_stacks ';_start;.*;perl_run;\(top level\);(.*;)?main::(heavy|light)[; ]' '>= 95'
	assert_script_stacks '^[^;]*;\(top level\);main::(heavy|light;Some::Worker::new);main::spin ' '>= 95'
	assert_within 3 "$(script_share ';main::heavy[; ]')" "$(<heavy.log)"
}

@test "callbacks through C, sorts, magic, evals and threads have their frames in order, and their lines" {
	local native='(;[^;]+)*' top='^[^;]*;\(top level\)' line
	use_perl
	operf -g "$RUNTIME" "$scripts/scenes.pl"
	assert_script_stacks '^[^;]*;main::BEGIN;main::in_begin;main::spin ' '> 3'
	assert_stacks ";main::through_c;Perl_pp_entersub$native;main::__ANON__;main::spin[; ]" '> 3'
	assert_stacks ";main::sorting;Perl_pp_sort$native;main::spin[; ]" '> 3'
	assert_stacks ";main::magic$native;Perl_call_sv$native;Tied::FETCH;main::spin[; ]" '> 3'
	assert_script_stacks "$top;main::evaluating;\(eval\);main::spin " '> 3'
	assert_script_stacks "$top(;main::recursing)+;main::spin " '> 3'
	assert_script_stacks '^[^;]*;main::in_thread;main::spin ' '> 3'
	assert_script_stacks "$top;main::函数;main::größe;main::spin " '> 3'
	assert_that "$(account script.changed) + $(account script.no_thread) < 0.01 * $(account stored)"

	line=$(opannotate --source --frames=script | grep 'the hot line')
	assert_that "$(awk '{ print $2 }' <<<"$line") > 70"
	# A Perl with no lines of its own needs no option for that.
	if ! opreport -l -g --format=csv | grep -q ',pp_hot\.c,'; then
		assert_that "$(opannotate --source | awk '/the hot line/ { print $2 }') > 60"
	fi
}

@test "a sub that takes over another's addresses gets its own name" {
	use_perl
	cat >reuse.pl <<-'EOF'
		for my $turn (1 .. 1500) {
			my ($name, $work) = $turn % 2 ? ('one', 'sin $_') : ('two', 'sprintf "%d", $_');
			eval "sub $name { my \$x; \$x = $work for 1 .. 3000 } $name(); 1" or die;
			delete $main::{$name};
		}
	EOF
	operf -g "$RUNTIME" reuse.pl
	assert_stacks ';main::two;Perl_pp_sprintf[; ]' '> 10'
	assert_stacks ';main::one;Perl_pp_sprintf[; ]' '== 0'
	assert_stacks ';main::two;Perl_pp_sin[; ]' '== 0'
}
