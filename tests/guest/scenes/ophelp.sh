# What the emulated PMU has, and what it lacks.
# shellcheck shell=dash
ophelp >list.txt
ophelp -d >default.txt
ophelp -c arm/armv8-ca53 >ca53.txt
for event in cache-misses L1D_CACHE_REFILL cycles:pp; do
	start --event=$event 2>>refusals && exit 1
done
ophelp -e cycles:P
