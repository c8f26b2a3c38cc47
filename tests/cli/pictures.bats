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

@test "the SVG has a graph for each event, and the old shares of a difference" {
	make_session old <<<$'app /bin/app\n100 main a\n300 main b'
	make_session <<<$'app /bin/app\n300 main a\n100 main b\nevent page-faults count=10\n7 main c'
	[ "$(titles | grep -c '^all: ')" = 2 ]
	titles '{' session:old '}' '{' '}' | grep -qx 'a in app: was 25.00%; 300 samples, 75.00%'
}

@test "what a picture cannot show or use is refused" {
	demo_rows | make_session
	refused "holds the account" --format=html --stats
	refused "for --format=html" --search-dirs=.
	refused "flame graph alone" --format=svg --timeline
}
