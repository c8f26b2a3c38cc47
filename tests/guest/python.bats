# CPython on arm64.

load ../lib
load ../stacks
load guest

@test "arm64 Python has its frames, in its first thread and in others" {
	scene python
	assert_stacks ';_start;.*;<module>;main;.+;key;spin[; ]' '> 30'
	assert_stacks ';in_thread;spin[; ]' '> 30'
	assert_that "$(account stack.whole) >= 0.95 * $(account stored)"
}
