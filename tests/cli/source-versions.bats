# A source of another version than the one that was built is never annotated in silence.

load ../lib
load ../report
load ../annotate

setup() {
	scratch_setup
	need cc readelf
}

# edit SED_SCRIPT: makes the source another version, and an older one.
edit() {
	sed -i "$1" src/app.c
	touch -d '-1 day' src/app.c
}

# assert_doubted TEXT: by the source listing, the assembly listing and the page.
assert_doubted() {
	annotate -s 2>&1 >/dev/null | grep -F -- "$1"
	annotate -sa 2>&1 >/dev/null | grep -F -- "$1"
	opreport --session-dir="$SESSION" --format=html | grep -qF -- "$1"
}

assert_trusted() {
	annotate -s 2>err >/dev/null
	annotate -sa 2>>err >/dev/null
	diff err /dev/null
}

@test "the MD5 in DWARF 5 tells another version from the same one, whatever their times" {
	need clang
	build_app
	clang -O0 -gdwarf-5 -o app "$PWD/src/app.c"
	app_rows | make_session
	touch -d '+1 hour' src/app.c
	assert_trusted
	edit 's/$/\r/'
	assert_trusted
	edit 's/loop/l00p/'
	assert_doubted 'its MD5 differs'
}

@test "without it, a function that has moved gives an older version away" {
	build_app -gdwarf-4
	app_rows | make_session
	edit 's/loop/l00p/'
	assert_trusted
	edit '1i /* One more line. */'
	assert_doubted 'and was on line'
}

@test "so does a file that is too short" {
	build_app -gdwarf-4
	app_rows | make_session
	edit '10,999d'
	assert_doubted 'ends before its sampled line'
}

@test "functions that a macro makes raise no doubt" {
	mkdir src
	cat >src/app.c <<-'END'
		#define GETTER(name) int get_##name(void) { return 1; }
		int get_size(void);
		GETTER(size)
		int main(void) { return get_size(); }
	END
	build_app -gdwarf-4
	printf 'app %s\n5 get_size\n5 main\n' "$APP" | make_session
	assert_trusted
}
