# Stacks of the whole machine, and through generated code.
# shellcheck shell=dash
# program: stacks stacks.c -fomit-frame-pointer

# This machine runs 125 million instructions a second, and would shed stacks at the usual rate.
start --callgraph=200 --frequency=199
stacks mixed 4000
opcontrol --shutdown
operf -g --frequency=199 stacks generated 2500
