#!/usr/bin/env bats
# A process of a runtime is named by its main script, class or jar, and never by its arguments.

load ../lib
load ../stacks
load runtimes

setup() {
	scratch_setup
	machine_has sampling || skip "this user may not sample"
}

# has_main PATTERN OPERF_ARGUMENT...
has_main() {
	operf -d "$SESSION" "${@:2}" hunter2
	opreport --session-dir="$SESSION" --by=process --format=csv | tee report.csv
	assert_that "$(share "main=$1" <report.csv) > 80"
	if grep hunter2 report.csv; then return 1; fi
}

@test "Python's main script is found without stacks, though only another thread works" {
	use_runtime python python3
	printf '%s\n' 'import time' 'def work():' '  while time.thread_time() < 0.5: pass' >helper.py
	printf '%s\n' 'import helper, threading' 't = threading.Thread(target=helper.work)' \
		't.start(); t.join()' >rogue.py
	has_main '*rogue.py' "$RUNTIME" rogue.py
	opreport --session-dir="$SESSION" --by=process | grep -qE ' python[0-9.t]* rogue.py \([0-9]+\)$'
	has_main '*/rogue.py' -g "$RUNTIME" -m rogue
}

@test "Perl's main script is found without stacks" {
	use_runtime perl perl
	echo 'sub work { 1 while (times)[0] + (times)[1] < 0.5 } 1;' >helper.pl
	echo 'require "./helper.pl"; work();' >rogue.pl
	has_main rogue.pl "$RUNTIME" rogue.pl
}

@test "PHP's main script is found without stacks" {
	use_runtime php php
	echo '<?php function work() { while (($u = getrusage())["ru_utime.tv_usec"] + $u["ru_stime.tv_usec"] < 5e5); }' >helper.php
	echo '<?php require "helper.php"; work();' >rogue.php
	has_main '*/rogue.php' "$RUNTIME" -n rogue.php
}

@test "PHP's main script is neither the file that is run before it nor the one after it" {
	use_runtime php php
	echo '<?php while (($u = getrusage())["ru_utime.tv_usec"] + $u["ru_stime.tv_usec"] < 4e5);' >helper.php
	echo '<?php ' >rogue.php
	has_main '*/rogue.php' "$RUNTIME" -n -d auto_prepend_file=helper.php rogue.php
	has_main '*/rogue.php' -g "$RUNTIME" -n -d auto_prepend_file=helper.php rogue.php
	has_main '*/rogue.php' -g "$RUNTIME" -n -d auto_append_file=helper.php rogue.php
}

@test "Java's main class and jar are found without stacks" {
	use_runtime openjdk java
	need javac jar
	echo 'class Rogue { public static void main(String[] a) {
		for (long end = System.nanoTime() + 1000000000L; System.nanoTime() < end;); } }' >Rogue.java
	javac --release 11 Rogue.java
	jar cfe rogue.jar Rogue Rogue.class
	has_main Rogue "$RUNTIME" Rogue
	has_main rogue.jar "$RUNTIME" -jar rogue.jar
}

@test "Ruby's main script is found in its stacks" {
	need_bpf
	use_runtime ruby ruby
	echo 'def work = (nil while Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) < 0.6)' >helper.rb
	echo 'require "./helper"; work' >rogue.rb
	has_main '*rogue.rb' -g "$RUNTIME" rogue.rb
}

@test "Node's main script is found in its stacks" {
	need_bpf
	use_runtime nodejs node
	echo 'exports.work = () => { while (process.cpuUsage().user < 6e5); };' >helper.js
	echo 'require("./helper").work();' >rogue.js
	has_main '*/rogue.js' -g "$RUNTIME" rogue.js
}
