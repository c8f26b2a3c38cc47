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

@test "a sub that is entered by mutual recursion or by goto, or left by die, keeps its own file" {
	use_perl
	cat >Even.pm <<-'EOF'
		package Even;
		sub even { $_[0] ? Odd::odd($_[0] - 1) : 1 }
		sub jump { goto &Odd::land }
		sub fail { die "failed\n" }
		1;
	EOF
	cat >Odd.pm <<-'EOF'
		package Odd;
		sub odd { $_[0] ? Even::even($_[0] - 1) : 0 }
		sub land { 1 }
		sub hold { my @held = map { [] } 1 .. 10; Even::fail() }
		1;
	EOF
	operf -g --frequency=4000 "$RUNTIME" -I"$PWD" -MEven -MOdd -e '
		Even::even(40) for 1 .. 20000; Even::jump() for 1 .. 600000; eval { Odd::hold() } for 1 .. 60000'
	opreport -l --frames=script --format=csv | tee report.csv
	assert_that "$(share 'symbol=Even::even' 'image=*Even.pm' <report.csv) > 3"
	assert_that "$(share 'symbol=Odd::*' 'image=*Odd.pm' <report.csv) > 3"
	run -1 grep -E 'Even::.*Odd\.pm|Odd\.pm.*Even::|Odd::.*Even\.pm|Even\.pm.*Odd::' report.csv
}

# write_tenants [STATEMENT]: a/run.pl and b/run.pl, which begin with that.
write_tenants() {
	local tenant
	for tenant in a b; do
		mkdir $tenant
		echo "${1:-}; sub work { 1 while (times)[0] + (times)[1] < 0.4 } work(); # tenant $tenant" >$tenant/run.pl
	done
}

@test "Perl scripts that have the same relative path are told apart, and each has its own source" {
	use_perl
	write_tenants
	operf -g sh -c "cd a; '$RUNTIME' run.pl; cd ../b; '$RUNTIME' ./run.pl; true"
	opreport --frames=script --long-filenames --format=csv | tee report.csv
	assert_that "$(share "image=$PWD/a/run.pl" <report.csv) > 30"
	assert_that "$(share "image=$PWD/b/run.pl" <report.csv) > 30"
	(cd a && opannotate --session-dir=../oprofile_data --source --frames=script) | tee annotated
	assert_that "$(awk '/# tenant a/ { print $2 + 0 }' annotated) > 30"
	assert_that "$(awk '/# tenant b/ { print $2 + 0 }' annotated) > 30"
}

@test "a Perl script that leaves its folder is still found, in its forks too" {
	use_perl
	write_tenants 'chdir "/"; fork and wait'
	cd a
	operf -g "$RUNTIME" run.pl
	opreport --frames=script --long-filenames --format=csv | tee report.csv
	assert_that "$(share "image=$PWD/run.pl" <report.csv) > 80"
}

@test "one that moves to the folder of a namesake is not annotated from that" {
	use_perl
	write_tenants 'chdir "../b"'
	(cd a && operf -g --session-dir=../b/oprofile_data "$RUNTIME" run.pl)
	cd b
	opannotate --source --frames=script >annotated
	run -1 grep 'tenant b' annotated
	opannotate --source --frames=script --search-dirs=../a | grep 'tenant a'
}
