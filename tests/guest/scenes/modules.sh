# One module is there before the daemon; the next comes and goes, and the third takes its place.
# shellcheck shell=dash
# program: kernel_hash kernel_hash.c
# modules: algif_hash md4 rmd160 wp512

# hash_with MODULE MILLISECONDS: as an application named after the module.
hash_with() {
	cp /programs/kernel_hash "/tmp/use_$1"
	"/tmp/use_$1" "$@"
}

load_module algif_hash wp512
start
hash_with wp512 500
for module in md4 rmd160; do
	load_module $module
	hash_with $module 1500
	# Its symbols can be read only while it is loaded, and kallsyms takes seconds here.
	opcontrol --dump
	rmmod $module
done
report
