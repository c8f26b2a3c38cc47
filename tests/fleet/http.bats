#!/usr/bin/env bats
# Options, credentials, certificates and failing servers; and the unit.

load ../lib
load fleet

setup() {
	scratch_setup
	flush $((EPOCHSECONDS - 600)) 1
	CLOSED=http://127.0.0.1:$(free_ports 1)
}

send() {
	opexport --session-dir="$SESSION" "$@"
}

@test "what cannot be done is refused by name, before any request" {
	standin
	local to=--clickhouse=$STANDIN/db word
	fails '--follow needs --clickhouse=URL' send --follow
	fails '--label needs' send --label a=b
	fails 'must begin with http' send --clickhouse=file:///tmp/db
	fails "a database's name" send "$to%60x"
	fails '--cluster takes a name' send "$to" "--cluster=a'b"
	fails 'is for --pyroscope' send "$to" --tenant=a
	fails 'of their own' send "$to" --pyroscope="$STANDIN"
	fails 'for writing a file' send "$to" --format=folded
	fails 'leave out since:-1h' send "$to" since:-1h
	fails 'sent whole' send "$to" --focus=main
	fails 'gives a twice' send "$to" --label a=1 --label a=2
	for word in a a= =b 1a=b a-b=c __a=b; do fails 'takes KEY=VALUE' send "$to" --label "$word"; done
	fails 'commas or braces' send --pyroscope="$STANDIN" --label 'a=b,c=d'
	fails '--tenant takes' send --pyroscope="$STANDIN" --tenant=$'a\r\nX: y'
	for word in session:a archive:a cpu:1 tid:1; do fails "${word%:*}: " opreport "$to" "$word"; done
	for word in --details --debug-info --show-address --inline; do fails "$word needs" opreport "$to" $word; done
	fails 'two places' report "$to"
	[ ! -e requests ]
}

@test "a secret is refused in the URL, and is never printed" {
	standin --answers=echo,401
	local url
	for url in "${STANDIN/\/\////me:sesame@}/db" "$STANDIN/db?password=sesame"; do
		fails 'may hold no user' send --clickhouse="$url"
		run -1 grep sesame failure.err
	done
	echo sesame >secret
	fails 'must hold one line' send --pyroscope="$STANDIN" --credentials=secret
	run -1 grep sesame failure.err
	fails 'takes a file' send --pyroscope="$STANDIN" --credentials=me:sesame
	run -1 grep sesame failure.err
	echo me:sesame >secret
	fails 'answered 400: Basic [secret] is me:[secret]' send --pyroscope="$STANDIN" --credentials=secret -V all
	fails 'refuses these credentials' send --pyroscope="$STANDIN" --credentials=secret
}

# The host does not exist, and the proxy is ours: whatever is sent arrives there.
@test "credentials do not go to another host unencrypted, unless the user insists" {
	standin
	export http_proxy=$STANDIN no_proxy='' NO_PROXY='' OPLENS_CREDENTIALS=me:sesame
	fails --insecure-credentials send --pyroscope=http://db.invalid
	fails --insecure-credentials send --clickhouse=HTTP://127.0.0.1.invalid/db --follow
	OPLENS_CREDENTIALS='Bearer sesame' fails --insecure-credentials opreport --clickhouse=http://localhost.invalid/db
	[ ! -e connections ]
	send --pyroscope=http://db.invalid --insecure-credentials | grep -q '^Sent 1 '
	grep -q '"authorization":"Basic ' requests
}

@test "neither a proxy for https nor the target of a redirection sees the credentials" {
	standin --answers=307
	export OPLENS_CREDENTIALS=me:sesame
	https_proxy=$STANDIN no_proxy='' NO_PROXY='' fails 'cannot reach' send --pyroscope=https://db.invalid --http-retries=0
	grep -q '"tunnel":"db.invalid:443"' requests
	run -1 grep authorization requests
	fails 'a redirection' send --pyroscope="$STANDIN"
	run -1 grep elsewhere requests
}

@test "a certificate must be trusted, and for that name" {
	need openssl
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1 -subj /CN=test \
		-addext subjectAltName=IP:127.0.0.1 -keyout tls.key -out tls.pem
	standin --tls=tls
	local url=${STANDIN/http/https}
	fails 'cannot trust' send --pyroscope="$url"
	fails 'cannot trust' opreport --clickhouse="$url"
	fails 'cannot trust' send --pyroscope="${url/127.0.0.1/localhost}" --ca-file=tls.pem
	[ ! -e requests ]
	send --pyroscope="$url" --ca-file=tls.pem | grep -q '^Sent 1 '
}

@test "retries are bounded, and made only where they help" {
	cp -a "$SESSION" before
	fails 'gave up after 2 tries' send --clickhouse="$CLOSED/db" --http-retries=1
	standin --answers=404,302,hang,429,500
	fails 'answered 404' send --pyroscope="$STANDIN"
	fails 'a redirection' send --pyroscope="$STANDIN" --follow
	prints 2 grep -c . requests
	fails 'too slow' send --pyroscope="$STANDIN" --http-timeout=1s --http-retries=0
	send --pyroscope="$STANDIN" | grep -q '^Sent 1 '
	prints 6 grep -c . requests
	diff -r before "$SESSION"
}

@test "loopback is not reached through a proxy" {
	standin
	http_proxy=$CLOSED ALL_PROXY=$CLOSED no_proxy='' NO_PROXY='' send --pyroscope="$STANDIN"
}

@test "libcurl is not loaded at the start" {
	need readelf
	readelf -d "$BUILD/bin/opreport" "$BUILD/bin/opexport" >needed
	grep -q libc.so needed
	run -1 grep curl needed
}

@test "systemd accepts the unit, and finds it well confined" {
	need systemd-analyze
	sed "s|@bindir@|$BUILD/bin|; s|@sysconfdir@|$PWD|" "$SOURCE/opreport/opexport/opexport.service.in" >opexport.service
	run -0 systemd-analyze verify --man=no ./opexport.service
	[ -z "$output" ]
	systemd-analyze security --offline=yes --threshold=20 ./opexport.service
}
