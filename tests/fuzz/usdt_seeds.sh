#!/bin/bash
# A small library with USDT probes.
set -eu
cc -O2 -shared -fPIC -nostdlib -Wl,-z,noseparate-code -o plugin.so "$SOURCE/tests/workloads/traced_plugin.c"
