# opreport --format=html and --format=svg, as far as they can be judged with no browser.
load ../lib
load ../report

titles() {
	report --format=svg "$@" | sed -n 's|^<g><title>\(.*\)</title>.*|\1|p'
}

@test "the page is one file that forbids the network, and is the same each time" {
	demo_rows | make_session
	report --format=html >first.html
	report --format=html | cmp - first.html
	grep -q "Content-Security-Policy\" content=\"default-src 'none';" first.html
	run -1 grep -E 'https?:|src=' first.html
	[ "$(grep -c '</script>' first.html)" = 2 ]
}

@test "the SVG has each frame with its samples, upright or inverted" {
	demo_rows | make_session
	titles >upright
	grep -qx 'all: 1000 samples, 100.00%' upright
	grep -qx 'left in app: 450 samples, 45.00%' upright
	grep -qx '\[truncated\]: 40 samples, 4.00%' upright
	titles --tree=callers | grep -qx 'hot in app: 450 samples, 45.00%'
}

@test "the SVG shows what is folded or too narrow" {
	make_session <<<$'app /bin/app\n9979 main work\n20 main rare deep leaf\n1 main speck'
	titles | grep -qx '1 too narrow to draw: 1 samples, 0.01%'
	titles -t 1 >folded
	grep -qx '\[folded\]: 21 samples, 0.21%' folded
	run -1 grep deep folded
}

@test "the SVG has a graph for each event, and the times of a difference" {
	make_session old <<<$'app /bin/app\n100 main a\n300 main b'
	make_session <<<$'app /bin/app\n300 main a\n100 main b\nevent page-faults count=10\n7 main c'
	[ "$(titles | grep -c '^all: ')" = 2 ]
	titles '{' session:old '}' '{' '}' | grep -qx 'a in app: 100 ms to 300 ms, +200.0%; 300 samples, 75.00%'
}

@test "the SVG of a difference colours what took longer, although no share changed" {
	make_session old <<<$'app /bin/app\n1000 main a'
	make_session <<<$'app /bin/app\n2000 main a'
	report --format=svg '{' session:old '}' '{' '}' >change.svg
	grep -F 'cpu-clock: 1.000 s to 2.000 s, +100.0%' change.svg
	grep -E '<title>a in app.*fill="#f[0-9a-f]9[0-9a-f]9[0-9a-f]"' change.svg
}

@test "the SVG of deep stacks stays under 2 MB, keeps the widest frames, and says so" {
	awk 'BEGIN {
		print "app /bin/app\n100 main wide"
		for (i = 0; i < 2000; i++) {
			printf "1 main"
			for (depth = 0; depth < 60; depth++) printf " f%d", depth ? (i + depth) % 97 : i
			print ""
		}
	}' | make_session
	report --format=svg -o deep.svg
	[ "$(stat -c %s deep.svg)" -lt 2010000 ]
	grep -q '<title>wide in app: 100 samples' deep.svg
	grep -q 'striped to fit' deep.svg
}

@test "a page that holds a source which not everybody may read is its writer's alone" {
	need cc
	umask 022
	OPEN=$(mktemp -d /tmp/oplens-page.XXXXXX)
	chmod 755 "$OPEN"
	echo 'int main(void) { return 0; /* SECRET */ }' >"$OPEN/app.c"
	cc -g -o app "$OPEN/app.c"
	printf '%s\n' "app $PWD/app" "5 main" | make_session
	report --format=html -o open.html
	cp open.html replaced.html
	chmod 700 "$OPEN"
	report --format=html -o folder.html
	chmod 755 "$OPEN"
	chmod 600 "$OPEN/app.c"
	report --format=html -o replaced.html
	report --format=svg -o graph.svg
	rm -r "$OPEN"
	[ "$(grep -l SECRET ./*.html | wc -l)" = 3 ]
	[ "$(stat -c %a open.html folder.html replaced.html graph.svg | xargs)" = "644 600 600 644" ]
}

# These stacks fill several blocks of the store, and several batches of the flame's builder.
@test "a large flame graph has the frames of --tree, and its page is the same on one CPU" {
	mkstacks "$SESSION" 60000 2003 10
	for tree in --tree --tree=callers; do
		titles $tree | awk '/^service::/ && $4 >= 100 { print $1, $4 }' | sort >drawn
		report $tree --threshold=0.1 --format=csv |
			awk -F, '$4 ~ /^service::/ && $15 >= 100 { print $4, $15 }' | sort | diff - drawn
		assert_that "$(wc -l <drawn) > 100"
	done
	report --format=html >all.html
	taskset -c "$(first_cpu)" opreport --session-dir="$SESSION" --format=html | cmp - all.html
}

@test "what a picture cannot show or use is refused" {
	demo_rows | make_session
	refused "holds the account" --format=html --stats
	refused "for --format=html" --search-dirs=.
	refused "flame graph alone" --format=svg --timeline
}
