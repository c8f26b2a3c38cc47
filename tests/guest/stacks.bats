# Unwinding on arm64.

load ../lib
load ../stacks
load guest

@test "arm64 stacks reach main through callbacks, signals, the vDSO and recursion" {
	scene stacks
	STACKS_SESSION=session STACKS_OF=image:/programs/stacks assert_mixed_stacks
}

@test "and through generated code" {
	scene stacks
	assert_generated_stacks
}
