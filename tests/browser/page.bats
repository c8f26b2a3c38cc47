# The report page in Chromium. One browser runs all of page.test.mjs.
load ../lib
load ../report

@test "the page works by mouse and by keyboard" {
	need node "${OPLENS_CHROMIUM:-chromium}"
	[ -d "$SOURCE/build-aux/js/node_modules/playwright-core" ] ||
		skip "playwright-core is not installed; run build-aux/install-deps npm"
	demo_rows >demo.rows
	workload three_to_one three_to_one
	node --test-reporter=spec "$BATS_TEST_DIRNAME/page.test.mjs"
}
