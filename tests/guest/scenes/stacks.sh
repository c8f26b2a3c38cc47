# Stacks of the whole machine, and through generated code.
# shellcheck shell=dash
# program: stacks stacks.c -fomit-frame-pointer

start --callgraph=200
stacks mixed 1500
opcontrol --shutdown
operf -g stacks generated 300
