# Ruby's frames. tests/runtimes/matrix runs these with every version.

load ../lib
load ../stacks
load runtimes

scripts=$SOURCE/tests/runtimes/ruby

use_ruby() {
	need_bpf_source
	use_runtime ruby ruby
	export RUBYOPT=--disable-gems
}

# check_running_program [RUBY_OPTION...]
check_running_program() {
	need_cgroup
	background "$RUNTIME" "$@" "$scripts/shares.rb" heavy.log
	wait_until test -s heavy.log
	profile_running 2
	assert_stacks ';_start;.*;ruby_run_node;.*;<main>;(.*;)?main;(.*;)?(heavy|light)[; ]' '>= 95'
	assert_script_stacks '^[^;]*;<main>;main;(heavy;each( \[C\])?;block in heavy|light;(new \[C\];)?initialize);spin ' '>= 95'
	assert_within 3 "$(script_share ';main;heavy[; ]')" "$(<heavy.log)"
}

# recorded_calls FOCUS: "CALLER:LINE calls CALLEE" for each call in the stacks through that method.
recorded_calls() {
	opexport --format=callgrind --frames=script --focus="$1" | sed 's/ \[C\]$//' | awk '
		/^c?fn=/ {
			id = $1; sub(/^c?fn=/, "", id)
			if (NF > 1) names[id] = substr($0, length($1) + 2)
			if (/^c/) callee = names[id]; else caller = names[id]
		}
		/^calls=/ && caller !~ /^\[application/ { getline; print caller ":" $2 " calls " callee }' | sort -u
}

@test "a Ruby program that was started before the daemon has whole stacks, with the shares of its own clock" {
	use_ruby
	check_running_program
}

@test "so it does under YJIT, whose code gives way to the methods" {
	use_ruby
	"$RUNTIME" --yjit -e 'exit RubyVM::YJIT.enabled?' || skip "this Ruby was built without YJIT"
	check_running_program --yjit
	STACKS_OF=--frames=native assert_stacks ';anon [^;]*$' '> 80'
	assert_stacks ';anon [^;]*$' '< 2'
}

@test "so it does in a stripped Ruby, which from 3.3 hides its interpreter" {
	use_ruby
	library=$("$RUNTIME" -e 'puts File.read("/proc/self/maps")[%r{/.*/libruby.*}]')
	strip -o "${library##*/}" "$library"
	operf -g env LD_LIBRARY_PATH="${library%/*}" LD_PRELOAD="$PWD/${library##*/}" \
		"$RUNTIME" "$scripts/scenes.rb" through_c 0.5
	assert_script_stacks '^[^;]*;<main>;through_c;sort_by \[C\];each \[C\];block in through_c;spin ' '> 70'
	opreport --format=csv --frames=native --long-filenames >images.csv
	assert_that "$(share "image=$PWD/libruby*" <images.csv) > 50"
}

@test "blocks under C methods, threads, fibers, forks, evals and rescues have their frames in order" {
	local native='(;[^;]+)*' top='^[^;]*;<main>;mixed'
	use_ruby
	operf -g "$RUNTIME" "$scripts/scenes.rb" mixed 1.2
	assert_stacks ";through_c;sort_by \[C\]$native;rb_ary_each$native;block in through_c;spin[; ]" '> 5'
	assert_stacks ";block in mixed;unlocked;deflate \[C\]$native;deflate[; ]" '> 5'
	assert_script_stacks '^[^;]*;block in mixed;in_thread;spin ' '> 5'
	assert_script_stacks '^[^;]*;block in mixed;in_fiber;spin ' '> 5'
	assert_script_stacks "$top;fork \[C\];block in mixed;in_child;spin " '> 5'
	assert_script_stacks "$top;größe_函数;spin " '> 5'
	assert_script_stacks "$top;evaluating;eval \[C\];(evaluating|<compiled>);spin " '> 5'
	assert_script_stacks "$top;rescuing;rescue in rescuing;spin " '> 5'
	assert_that "$(account script.changed) + $(account script.no_thread) < 0.01 * $(account stored)"
	opannotate --source --frames=script >annotated
	assert_that "$(awk '/# the hot line/ { print $2 + 0; exit }' annotated) > 60"
}

@test "every frame has the label and the line that caller_locations gives it" {
	use_ruby
	operf -g "$RUNTIME" "$scripts/truth.rb" >ways
	awk -F ';' '{ for (i = 1; i <= NF; i++) {
		callee = i < NF ? $(i + 1) : "sum"; sub(/:[0-9]+$/, "", callee); print $i " calls " callee } }' ways |
		sort -u >truth
	recorded_calls 'sum*' >recorded
	assert_that "$(wc -l <truth) > 65"
	diff truth recorded
}

@test "a method that takes over another's addresses gets its own name, while objects move" {
	use_ruby
	operf -g "$RUNTIME" "$scripts/scenes.rb" reuse 0.8
	assert_script_stacks ';made_one;.*block in made_one;sum \[C\] ' '> 3'
	assert_script_stacks ';made_two;.*block in made_two;swapcase \[C\] ' '> 3'
	assert_script_stacks 'made_one;.*(made_two|swapcase)|made_two;.*(made_one|;sum)' '== 0'
}

@test "Ruby's frames beyond those that are captured cut the stack, and are counted" {
	use_ruby
	operf -g "$RUNTIME" "$scripts/scenes.rb" deep 0.3
	assert_script_stacks '^[^;]*;\[truncated\];(deep;)+spin ' '> 50'
	assert_that "$(account script.depth) > 150"
}

@test "a Ruby that is not known gets native frames, a count and advice" {
	once_in_matrix
	workload ruby_future ruby9 -rdynamic
	operf -g ./ruby9
	assert_stacks ';main;(burn;)?ruby_run_node[; ]' '> 80'
	assert_that "$(account script.version) > 0.8 * $(account stored)"
	run -0 opreport --stats
	[[ $output == *"Ruby 9.9 in "*"not known"*"3.1 to 4.0"* ]]
}

@test "a template that Ruby evaluates has its own file, and no line where that would be negative" {
	use_ruby
	mkdir site
	echo 'the template' >site/view.erb
	echo 'another' >view.erb
	operf -g env -C site sh -c '"$@"; true' - "$RUNTIME" -e '
		eval("def view\n nil while Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) < 0.4\nend", binding, "view.erb", -4)
		view'
	opreport -l -g --frames=script --long-filenames --format=csv | tee report.csv
	assert_that "$(share "image=$PWD/site/view.erb" <report.csv) > 60"
	assert_that "$(share symbol=view <report.csv) > 3"
	opreport -l -g --frames=script | tee report
	run -1 grep -E 'view\.erb:[1-9]' report
}
