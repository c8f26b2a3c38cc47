#!/usr/bin/env bats
# build-aux/install-deps on other systems. PATH holds only the usual tools and stand-ins, so nothing
# is installed.

load ../lib

setup() {
	scratch_setup
	mkdir tools
	for tool in cut dirname fold grep sed sort uname; do ln -s "$(command -v $tool)" tools; done
	stand_in id 'echo 0'
}

# stand_in COMMAND SCRIPT
stand_in() {
	printf '#!/bin/bash\n%s\n' "$2" >"tools/$1"
	chmod +x "tools/$1"
}

install_deps() {
	PATH=$PWD/tools "$SOURCE/build-aux/install-deps" "$@"
}

# A dnf that has all but uthash, on a system that has only make.
with_dnf() {
	echo make >installed
	stand_in rpm 'grep -qxF -- "${*: -1}" installed'
	stand_in dnf 'echo "$*" >>asked; printf "%s\n" "$@" | grep -vx uthash-devel >>installed'
}

@test "with no package manager and no compiler, it names what is missing and nothing else" {
	stand_in make true
	for group in build test; do
		run -1 install_deps $group
		[[ $output == *"no apt or dnf"* && $output == *" gcc "* && $output == *" autoconf "* ]]
		[[ $output != *" make "* && $output != *libpopt-dev* && $output != *libdw-dev* ]]
	done
}

@test "with dnf it installs what is missing by dnf's names, and says what it could not get" {
	with_dnf
	run -0 install_deps
	[[ $output == *"could not be installed"*$'\n    uthash-devel\n'*EPEL* ]]
	grep -E '^install -y .* elfutils-devel .* gcc .* popt-devel ' asked
	run -1 grep -w make asked
	echo uthash-devel >>installed
	run -0 install_deps
	[[ -z $output && $(wc -l <asked) = 1 ]]
}

@test "a dnf that fails, or the lack of root, still leaves a list of what is missing" {
	with_dnf
	stand_in dnf 'exit 1'
	run -1 install_deps
	[[ $output == *"could not be installed"*popt-devel* ]]
	stand_in id 'echo 1000'
	run -1 install_deps
	[[ $output == *"administrator"*"dnf install "*popt-devel* ]]
}

@test "no name that only Debian uses is given to dnf" {
	with_dnf
	install_deps --list all bench >names
	grep -qx libcmocka-devel names
	run -1 grep -E -- '^-?$|-(dev|dbg)$' names
}
