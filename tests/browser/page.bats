# The report page in each browser, which is started once for all of all.mjs.
load ../lib
load ../report

# test_page BROWSER PROGRAM
test_page() {
	need node cc "$2"
	[ -d "$SOURCE/build-aux/js/node_modules/puppeteer-core" ] ||
		skip "puppeteer-core is not installed; run build-aux/install-deps npm"
	demo_rows >demo.rows
	server_rows >server.rows
	workload three_to_one three_to_one
	HOME=$PWD OPLENS_BROWSER=$1 node --test-reporter=spec "$BATS_TEST_DIRNAME/all.mjs"
}

@test "the page works by mouse and by keyboard in Chromium" {
	test_page chromium "${OPLENS_CHROMIUM:-chromium}"
}

@test "the page works by mouse and by keyboard in Firefox" {
	test_page firefox "${OPLENS_FIREFOX:-firefox-esr}"
}
