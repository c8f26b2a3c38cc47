# The manual's links, in the source tree and as it is installed.

load ../lib

check_links() {
	"$SOURCE/build-aux/check-links" "$@"
}

@test "a link to a missing file or heading is named, and code is not taken for a link" {
	mkdir pages
	cat >pages/a.md <<-'END'
		# What's `new`, in 2.0?
		## Twice
		## Twice
		[good](#whats-new-in-20) [good](b.md#node-js) [good](#twice-1) [web](https://example.com/#x)
		`[code](none.md)`
		```
		# Fenced
		[code](none.md)
		```
		[bad](none.md) ![bad](none.png)
		[bad](b.md#twice) and [bad](#fenced)
	END
	echo '## Node js' >pages/b.md
	run -1 check_links pages
	diff - <(echo "$output") <<-'END'
		pages/a.md:10: none.md: there is no such file
		pages/a.md:10: none.png: there is no such file
		pages/a.md:11: b.md#twice: there is no such heading
		pages/a.md:11: #fenced: there is no such heading
	END
	check_links pages/b.md
}

@test "every link in the source tree leads somewhere" {
	check_links "$SOURCE"/*.md "$SOURCE/doc"
}

@test "the index lists every page" {
	local page
	for page in "$SOURCE"/doc/*.md; do
		[ "${page##*/}" = README.md ] || grep -qF "](${page##*/})" "$SOURCE/doc/README.md" ||
			{ echo "doc/README.md lacks ${page##*/}" && false; }
	done
}

@test "the installed manual has every page and example, and every link in it leads somewhere" {
	# With -o, a Makefile that is out of date is not made again under the other tests.
	make -s -C "$BUILD" -o Makefile install-manual docdir="$PWD/manual" >/dev/null
	check_links manual
	rm manual/CHANGELOG.md
	diff <(cd "$SOURCE/doc" && ls ./*.md examples/*) <(cd manual && ls ./*.md examples/*)
}
