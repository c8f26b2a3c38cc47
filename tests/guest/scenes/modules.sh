# One module is there before the daemon; the next comes, and the third takes its place.
# shellcheck shell=dash
# program: kernel_hash kernel_hash.c
# modules: algif_hash md4 rmd160 wp512
load_module algif_hash wp512
start
kernel_hash wp512 300
load_module md4
kernel_hash md4 300
rmmod md4
load_module rmd160
kernel_hash rmd160 600
rmmod rmd160
report
