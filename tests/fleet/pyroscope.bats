#!/usr/bin/env bats
# Sending to Pyroscope, against a stand-in that decodes what it gets and enforces the limits.

load ../lib
load fleet

setup() {
	need jq
	scratch_setup
	NOW=$((EPOCHSECONDS / 60 * 60))
}

send() {
	opexport --session-dir="$SESSION" --pyroscope="$STANDIN" "$@"
}

arrived() {
	jq -s 'map(.samples) | add' requests
}

@test "each program is a service, with its labels, stacks and CPU time" {
	standin
	{ echo "window $((NOW - 600)) 10"; demo_rows; echo 'event page-faults'; echo '7 main touch'; } | make_session
	STANDIN=$STANDIN/under/ OPLENS_CREDENTIALS='Bearer abc' send --label 'host=web 1' --tenant=team-a
	prints 1007 arrived
	jq -se '.[0] | .service == "app" and .labels == { application: "app", host: "web 1" } and
		.types == ["samples/count", "cpu/nanoseconds"] and .stacks["main;left;hot"] == 300 and
		.path == "/under/ingest" and .authorization == "Bearer abc" and .["x-scope-orgid"] == "team-a"' requests
	send --label service_name=shop
	prints '"shop"' jq -s '.[-1].service' requests
}

@test "a minute goes once, before or after it is sealed" {
	standin
	flush $((NOW - 70)) 1
	flush $((NOW - 60)) 2
	send | grep -q 'goes with the next send'
	prints 1 arrived
	flush $((NOW - 50)) 4
	send | grep -q '^Nothing new'
	tend seal
	send
	prints 7 arrived
	flush $((NOW - 40)) 8
	tend seal
	send
	send | grep -q '^Nothing new'
	prints 15 arrived
	prints 3 jq -s 'map(.ms) | unique | length' requests
}

@test "profiles are split at 16,000 samples and within the burst of 2 MiB, and a broken send goes on where it was" {
	standin --answers=pass,503
	awk -v start=$((NOW - 600)) 'BEGIN {
		print "window", start, 10
		for (i = 0; i < 17000; i++) print 1, "f" i % 130, "g" int(i / 130)
		print "app /bin/wordy"
		for (long = "x"; length(long) < 4000; ) long = long long
		for (i = 0; i < 800; i++) print 1, "main", "f" i long
	}' | make_session
	fails 'answered 503' send --http-retries=0
	tend seal
	send --http-retries=0
	prints 17800 arrived
	prints '[16000,1000]' jq -sc 'map(select(.service == "app") | .samples)' requests
	jq -se 'map(select(.service == "wordy")) | length > 1' requests
	jq -se 'map(.ms // empty) | length == (unique | length)' requests
}

@test "what is too old is counted and said, whether we or the server find it so" {
	standin
	flush $((NOW - 90000)) 1
	tend seal
	flush $((NOW - 7200)) 2
	flush $((NOW - 600)) 4
	send 2>err
	grep -q '3 samples from .* are too old' err
	prints 1 jq -s length requests
	send --max-age=2d --state-dir=other 2>err
	grep -q '3 samples from .* are too old' err
	prints '[200,422,422,200]' jq -sc 'map(.status)' requests
	tend reset
	flush $((NOW - 7200)) 2
	fails 'no sample could be sent' send
}

@test "a 422 is an outage, unless it blames the profile" {
	standin --answers=invalid,outage,outage
	flush $((NOW - 600)) 1
	fails 'exceeds the size limit' send --follow
	background opexport --session-dir="$SESSION" --pyroscope="$STANDIN" --follow --interval=100ms --http-retries=0 2>log
	wait_until grep -q 'up to date' log
	grep -q 'live replicas.*the samples wait in the session' log
	prints 1 arrived
}

@test "a backlog that meets the rate limit again and again still goes in one send" {
	standin --answers=pass,429,pass,429,pass,429
	for minute in 1 2 3 4; do flush $((NOW - 600 + minute * 60)) 1; done
	send --http-retries=1
	prints 4 arrived
}

@test "cycles are CPU time, by the CPU's speed or else by the rate, but never beside a clock" {
	local time=process_cpu:cpu:nanoseconds:cpu:nanoseconds
	standin
	make_session <<-END
		fact cpu_mhz 2000
		window $((NOW - 600)) 10
		event cycles frequency=100
		5x20000000 main work
		event instructions frequency=100
		6x7 main work
		window $((NOW - 540)) 10
		event CPU_CLK_UNHALTED count=100000
		2x200000 main work
		event cpu-clock frequency=100
		3x10000000 main work
	END
	send
	tend reset
	make_session <<<"fact cpu_mhz 0"$'\n'"window $((NOW - 480)) 10"$'\nevent cycles:P frequency=100\n1x300 a\n3x100 b'
	send
	prints '[[5,50000000],[3,30000000],[4,40000000]]' \
		jq -sc --arg time $time 'map(select(.type == $time) | [.samples, .value])' requests
	prints 20 arrived
}

@test "each kind of wait has a type of its own, which Pyroscope does not take for CPU time" {
	standin
	{ echo "window $((NOW - 600)) 10"; server_rows; } | make_session
	send
	prints '[["asleep",11],["cpu",2],["idle",30],["runnable",2],["uninterruptible",5]]' \
		jq -sc 'map([(.types[1] | rtrimstr("/nanoseconds")), .value / 1e9]) | sort' requests
	prints '[2000]' jq -sc 'map(select(.type | startswith("process_cpu")) | .samples)' requests
}

@test "minutes that come again, after the clock was set back, are sent" {
	standin
	flush $((NOW - 600)) 1
	send
	flush $((NOW - 1200)) 2
	send
	prints 3 arrived
	flush $((NOW + 365 * 86400)) 4
	flush $((NOW + 365 * 86400 + 120)) 8
	fails 'no sample could be sent' send
	tend seal
	send || true
	flush $((NOW - 540)) 16
	send
	send | grep -q '^Nothing new'
	prints 19 arrived
}

@test "--follow sends a session that was begun and saved while nothing could be sent" {
	standin
	make_session before-following <<<"window $((NOW - 900)) 10"$'\n1000 other'
	flush $((NOW - 600)) 1
	send
	tend save first
	flush "$EPOCHSECONDS" 2 1
	tend save previous
	sleep 1
	background opexport --session-dir="$SESSION" --pyroscope="$STANDIN" --follow --interval=100ms 2>log
	wait_until prints 3 arrived
	grep -q 'session:before-following is from before' log
}

@test "--follow resumes after an outage and a restart" {
	standin --answers=503,429
	local follow=(opexport --session-dir="$SESSION" --pyroscope="$STANDIN" --follow --interval=100ms --http-retries=0)
	flush $((NOW - 600)) 1
	background "${follow[@]}" 2>log
	wait_until grep -q 'up to date' log
	kill "$BACKGROUND_PID"
	wait_until has_ended "$BACKGROUND_PID"
	flush $((NOW - 540)) 2
	tend save incident
	flush $((NOW - 480)) 4
	background "${follow[@]}"
	wait_until prints 7 arrived
}

@test "root's sender keeps only the capabilities to read, under a filter" {
	need_root
	standin
	flush $((NOW - 600)) 1
	background opexport --session-dir="$SESSION" --pyroscope="$STANDIN" --follow --interval=100ms
	wait_until prints 1 arrived
	# CAP_SYSLOG and CAP_DAC_READ_SEARCH.
	[ $((0x$(awk '/^CapPrm/ { print $2 }' "/proc/$BACKGROUND_PID/status") & ~(1 << 34 | 1 << 2))) = 0 ]
	grep -q '^Seccomp:.2' "/proc/$BACKGROUND_PID/status"
}
