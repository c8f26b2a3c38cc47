# ophelp's answers that are the same on every machine.

load ../lib

need_x86_tables() {
	built_with PFM || skip "built without libpfm4"
	[ "$(uname -m)" = x86_64 ] || skip "libpfm4 has its tables for x86 only on x86"
}

@test "OProfile's CPU types have events, or are refused by name" {
	need_x86_tables
	for type in i386/core_2 i386/haswell i386/p4 x86-64/hammer x86-64/family15h x86-64/generic; do
		[ "$(ophelp --cpu-type=$type | grep -c ': (counter: all)$')" -gt 20 ]
		ophelp --list-cpu-types | grep -q "^$type "
	done
	run -1 ophelp --cpu-type ppc64/power8
	[[ $output == *"no table for ppc64/power8"* ]]
	run -1 ophelp --cpu-type pentium9
	[[ $output == *'unknown CPU type "pentium9"'*--list-cpu-types* ]]
}

@test "another model's list has OProfile's layout" {
	need_x86_tables
	ophelp -c i386/skylake >list
	[ "$(head -n 1 list)" = 'oprofile: available events for CPU type "Intel Skylake"' ]
	grep -A 4 '^L2_RQSTS: (counter: all)$' list >entry
	grep -q $'^\t.* (min count: 1)$' entry
	grep -q $'^\tUnit masks (default 0x' entry
	grep -qx $'\t----------' entry
	grep -q $'^\t0x21: (name=DEMAND_DATA_RD_MISS) ' entry
}

@test "codes, unit masks and extra bits are printed in decimal" {
	need_x86_tables
	[ "$(ophelp -c i386/core_2 CPU_CLK_UNHALTED)" = 60 ]
	[ "$(ophelp -c skl mem_load_retired)" = 209 ]
	[ "$(ophelp -c skl --unit-mask L2_RQSTS:5000:miss)" = 63 ]
	[ "$(ophelp -c skl --extra-mask UOPS_ISSUED:5000:ANY+c=1)" = $((1 << 24)) ]
	[ "$(ophelp -c skl --callgraph 4 --check-events cycles:100000 L2_RQSTS:5000:0x3f)" = "0 1 " ]
	[ "$(ophelp -c skl --ignore-count -u L2_RQSTS:0x3f:0:1)" = 63 ]
}

@test "a generic event's number does not pass for a model's code" {
	need_x86_tables
	[ "$(ophelp -c i386/core_2 INST_RETIRED_ANY_P)" = 192 ]
	run -0 ophelp -c i386/core_2 RETIRED_INSTRUCTIONS
	[[ $output == *"the kernel's generic event"* ]]
}

@test "the XML is well formed, and holds the masks" {
	need_x86_tables
	need xmllint
	ophelp -c i386/skylake --xml >events.xml
	path='/help_events/event[@event_name="L2_RQSTS"]/unit_masks/unit_mask[@name="MISS"]/@mask'
	[ "$(xmllint --xpath "string($path)" events.xml)" = 63 ]
}

@test "mistakes get one line and status 1" {
	run -1 ophelp cylces
	[[ $output == 'ophelp error: unknown event "cylces"; did you mean cycles? '* ]]
	[ ${#lines[@]} = 1 ]
	run -1 ophelp --check-events
	run -1 ophelp --xml --get-cpu-type
	run -1 ophelp --xlm
	run -0 ophelp --help
	[[ $output == *--get-default-event* ]]
}
