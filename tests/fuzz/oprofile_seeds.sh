#!/bin/bash
# One sample file under two paths, with two abi files; and a log.
set -eu
# shellcheck source=../import.bash
. "$SOURCE/tests/import.bash"
sample_file ./plain 1 0 0 16 3 32 4
{
	printf '%s\0' '{root}/a/{dep}/{anon:anon}/7.0x10.0x1f/{cg}/{kern}/b/E.1.0.all.7.0' \
		$'little_endian 1\nsizeof_odb_node_t 16\noffsetof_node_value 8\nsizeof_time_t 4\n'
	cat plain
} >arcs
{
	printf '%s\0' '{root}/a/{dep}/{root}/a/E.1.0.all.all.all' 'sizeof_struct_opd_header 72'
	cat plain
} >flat
printf '%s\0%s\0%s' '' $'Profiling started at\nNr. non-backtrace samples: 2\nNr. lost kernel samples: 1\n' ab >log
rm plain
