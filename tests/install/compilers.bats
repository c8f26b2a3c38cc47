#!/usr/bin/env bats
# The sources compile, without a warning, on systems whose compiler or C library is not this one's.

load ../lib

@test "with clang 19" {
	need clang-19
	"$SOURCE/build-aux/other-compilers" clang
}

@test "with musl" {
	need musl-gcc dpkg
	"$SOURCE/build-aux/other-compilers" musl
}
