# Folded stacks in speedscope itself.
load ../lib
load ../report
load ../export

@test "speedscope reads opreport's samples, and hostile names as one frame each" {
	need node jq "${OPLENS_CHROMIUM:-chromium}"
	[ -d "$SOURCE/build-aux/js/node_modules/speedscope" ] ||
		skip "speedscope is not installed; run build-aux/install-deps npm"
	demo_rows | make_session
	own_in_opreport >expected.txt
	hostile_rows | make_session
	export_as folded -o stacks.txt
	node "$BATS_TEST_DIRNAME/speedscope.mjs" stacks.txt | sum_by_name >actual.txt
	cat actual.txt
	[ "$(grep -cxFf expected.txt actual.txt)" = "$(wc -l <expected.txt)" ]
	[ "$(grep -vxFf expected.txt actual.txt | cut -d ' ' -f 1 | sort -n | xargs)" = "1 2 4 8 16 32 64 128" ]
}
