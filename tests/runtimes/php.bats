# PHP's frames. tests/runtimes/matrix runs these with every version.

load ../lib
load ../stacks
load runtimes

scripts=$SOURCE/tests/runtimes/php
native='(;[^;]+)*'
top='^[^;]*;\(top level\)'

# use_php [JIT]: sets OPTIONS. JIT is "tracing" or "function"; with none there is no opcache either.
use_php() {
	need_bpf_source
	use_runtime php php
	OPTIONS=(-n)
	[ -n "${1:-}" ] || return 0
	"$RUNTIME" -n -m | grep -q OPcache || OPTIONS+=(-d zend_extension=opcache)
	OPTIONS+=(-d opcache.enable_cli=1 -d opcache.file_update_protection=0)
	OPTIONS+=(-d opcache.jit_buffer_size=16M -d "opcache.jit=$1")
	"$RUNTIME" "${OPTIONS[@]}" -r 'exit(empty(opcache_get_status()["jit"]["on"]) ? 1 : 0);' ||
		skip "this PHP has no JIT"
}

assert_jit_ran() {
	STACKS_OF=--frames=native assert_stacks ';_start;.*;zend_execute;(.*;)?\[/dev/zero\]' "$1"
}

check_running_program() {
	need_cgroup
	background "$RUNTIME" "${OPTIONS[@]}" "$scripts/shares.php" heavy.log
	wait_until test -s heavy.log
	profile_running 1.5
	assert_stacks ';_start;.*;zend_execute;\(top level\);main;(heavy|light)[; ]' '>= 95'
	assert_script_stacks "$top;main;(heavy|light;Worker::__construct);spin " '>= 95'
	assert_within 3 "$(script_share ';main;heavy[; ]')" "$(<heavy.log)"
}

@test "a PHP program that was started before the daemon has whole stacks, with the shares of its own clock" {
	use_php
	check_running_program
}

@test "so it does with the JIT" {
	use_php tracing
	check_running_program
	assert_jit_ran '> 90'
}

# The stacks that lead to spin() are those that debug_backtrace() gave there, and no others.
check_scenes() {
	operf -g "$RUNTIME" "${OPTIONS[@]}" "$scripts/scenes.php" >logged
	STACKS_OF=--frames=script folded | sed -n 's/^[^;]*;(top level);\(.*\\spin\)[; ].*/\1/p' | sort -u >sampled
	sort -u logged | diff - sampled
	assert_script_stacks "$top;.*spin[; ]" '> 85'
	assert_stacks "through_c;array_map$native;zend_call_function;Shop.called_back;Shop.spin[; ]" '> 3'
	assert_stacks "generators$native;zend_generator_resume;Shop.outer;Shop.middle;Shop.inner;Shop.spin[; ]" '> 3'
	assert_stacks ";array_map$native;zend_objects_destroy_object$native;Shop.Cart::__destruct;Shop.spin[; ]" '> 3'
	assert_stacks ";Shop.warning$native;zend_call_function;Shop.on_warning;Shop.spin[; ]" '> 3'
	assert_that "$(account stack.whole) >= 0.95 * $(account stored)"
	assert_that "$(account script.changed) < 0.01 * $(account stored)"
}

@test "callbacks, generators, magic, traits and fibers have the stacks that PHP itself sees, and their lines" {
	local line
	use_php
	check_scenes
	line=$(opannotate --source --frames=script | grep 'the hot line')
	assert_that "$(awk '{ print $2 }' <<<"$line") > 70"
	# The handlers of its instructions give way to a function, whether or not they have names.
	assert_stacks ';Shop.spin;([^;]*\+0x|ZEND_)' '== 0'
	opreport -l --format=csv >report.csv
	assert_that "$(share 'symbol=Shop\spin' <report.csv) > 70"
}

@test "they have those stacks with the tracing JIT" {
	use_php tracing
	check_scenes
	assert_jit_ran '> 70'
}

@test "and with the JIT of whole functions" {
	use_php function
	check_scenes
	assert_jit_ran '> 70'
}

get() {
	curl -sf --unix-socket web.socket "http://localhost/?$1"
}

# serve: starts the site behind nginx, with a client that never stops. Only PHP is in the cgroup.
serve() {
	local fpm parameter
	need_cgroup
	need curl
	PATH=$PATH:/usr/sbin
	need nginx
	fpm=$("$RUNTIME" -n -r 'echo dirname(PHP_BINDIR), "/sbin/php-fpm", PHP_MAJOR_VERSION, ".", PHP_MINOR_VERSION;')
	printf '%s\n' '[global]' "error_log = $PWD/fpm.log" '[www]' 'user = root' "listen = $PWD/php.socket" \
		'pm = static' 'pm.max_children = 2' 'pm.max_requests = 80' >fpm.conf
	if [ -x "$fpm" ]; then
		background "$fpm" "${OPTIONS[@]}" --nodaemonize --allow-to-run-as-root --fpm-config fpm.conf
	elif [ "$RUNTIME_IS" = debian ]; then
		skip "php-fpm is not installed"
	else
		# conda-forge builds no php-fpm, but php-cgi speaks FastCGI too.
		PHP_FCGI_MAX_REQUESTS=0 background "$RUNTIME-cgi" "${OPTIONS[@]}" -b "$PWD/php.socket"
	fi
	cat >nginx.conf <<-EOF
		daemon off; master_process off; pid nginx.pid; events {}
		http {
			access_log off;
			$(for parameter in client_body fastcgi proxy scgi uwsgi; do echo "${parameter}_temp_path temporary;"; done)
			server {
				listen unix:web.socket;
				location / {
					fastcgi_pass unix:php.socket;
					fastcgi_param SCRIPT_FILENAME $scripts/web.php;
					fastcgi_param REQUEST_METHOD GET;
					fastcgi_param QUERY_STRING \$args;
				}
			}
		}
	EOF
	CGROUP='' background nginx -p "$PWD" -e nginx.log -c nginx.conf
	wait_until get 0
	CGROUP='' background curl -s --unix-socket web.socket 'http://localhost/?[1-100000]' >/dev/null
}

check_site() {
	profile_running 1
	assert_that "$(account stack.whole --session-dir="$SESSION") >= 0.95 * $(account stored --session-dir="$SESSION")"
	assert_stacks ";_start;.*;\(top level\);route;(Left|Rite)::render;(usort|array_map|json_encode)[; ]" '> 85'
	assert_stacks ";Left::render;array_map$native;Left::row;md5[; ]" '> 1'
	assert_stacks ";Rite::render;array_map$native;Rite::row;sha1[; ]" '> 1'
	assert_script_stacks 'Left.*(Rite|sha1)|Rite.*(Left|md5)' '== 0'
	assert_script_stacks '\[PHP\]' '< 1'
}

@test "php-fpm behind nginx has whole stacks, and functions that take over others' addresses have their own names" {
	use_php
	serve
	check_site
}

@test "so it has with opcache and the JIT, in workers that come and go" {
	use_php tracing
	serve
	[[ $(get 1) == compiled* ]]
	check_site
	assert_jit_ran '> 20'
}

@test "files whose paths have the same hash in PHP, and that take over each other's addresses, are told apart" {
	use_php
	echo '<?php for ($i = 0; $i < 5000; $i++) md5("$i");' >page_ar.php
	echo '<?php for ($i = 0; $i < 5000; $i++) sha1("$i");' >page_c0.php
	operf -g "$RUNTIME" -n -r 'function render($page) { include $page; }
		for ($n = 0; $n < 150; $n++) { render("page_ar.php"); render("page_c0.php"); }'
	opexport --format=callgrind --frames=script --focus=md5 >md5
	opexport --format=callgrind --frames=script --focus=sha1 >sha1
	grep -F "$PWD/page_ar.php" md5
	grep -F "$PWD/page_c0.php" sha1
	run -1 grep page_c0 md5
	run -1 grep page_ar sha1
}

@test "frames of PHP beyond those that are captured cut the stack, and are counted" {
	use_php
	operf -g "$RUNTIME" -n -r 'function deep($n) { if ($n) deep($n - 1); else for ($i = 0; $i < 4e7; $i++); } deep(2000);'
	assert_script_stacks '^[^;]*;\[truncated\](;deep)+ ' '> 50'
}

@test "a plain user gets PHP's frames, and is told that they are approximate" {
	use_runtime php php
	user_setup operf opreport
	cp "$scripts/shares.php" .
	as_user "$RUNTIME" -n -r '' || skip "a plain user cannot run $RUNTIME"
	machine_has sampling as_user || skip "a plain user may not sample"
	as_user operf -g "$RUNTIME" -n shares.php heavy.log 80
	assert_script_stacks "$top;main;(heavy|light;Worker::__construct);spin " '> 70'
	assert_that "$(account script.approximate) > 0.7 * $(account stored)"
}

@test "a version of PHP that is not known gets native frames, a count and advice" {
	once_in_matrix
	workload php_future php12 -rdynamic
	operf -g ./php12
	assert_stacks ';main;(burn;)?zend_execute[; ]' '> 80'
	assert_that "$(account script.version) > 0.8 * $(account stored)"
	run -0 opreport --stats
	[[ $output == *"PHP 12.9 in "*"not known"*"8.5"* ]]
}
