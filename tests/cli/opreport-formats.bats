#!/usr/bin/env bats
# opreport's CSV, JSON and XML.

load ../lib
load ../report

NASTY='%3dcmd|"<a&b>",;%0a%1b[0m%ff%e2%80%ae%ef%bf%bf'

xpath() {
	xmllint --xpath "string($1)" report.xml
}

xml() {
	need xmllint
	report -X "$@" >report.xml
	xmllint --noout --schema "$SOURCE/doc/opreport.xsd" report.xml
}

@test "CSV has a row for each event, application and image, whatever the grouping" {
	make_session <<'EOF'
fact grouping none
30 hot
10 kernel!read
app /b
60 kernel!read
event faults count=1
5 hot
EOF
	report --format=csv >report.csv
	[ "$(head -1 report.csv)" = event,application,image,symbol,samples,percent,period,unit_mask,build_id,cgroup,tgid,tid,thread,cpu ]
	tail -n +2 report.csv | cut -d, -f1-7 | diff -u <(
		cat <<'EOF'
cpu-clock,/b,/proc/kallsyms,,60,60.0000,60000000
cpu-clock,/src/demo/app,/src/demo/app,,30,30.0000,30000000
cpu-clock,/src/demo/app,/proc/kallsyms,,10,10.0000,10000000
faults,/b,/b,,5,100.0000,5
EOF
	) -
	[ "$(report -l --format=csv | samples symbol=read)" = 70 ]
}

@test "JSON has the same rows, for every report" {
	need jq
	demo_rows | make_session old
	demo_rows | sed 's/^300/900/' | make_session
	json() { report --format=json "${@:2}" | jq -c "$1"; }
	[ "$(json 'map(.samples) | add')" = 1600 ]
	[ "$(json '.[0] | [.symbol, .address, .line, .samples]' -d -g)" = '["hot","0x1204",180,950]' ]
	[ "$(json '.[0] | [.symbol, .total_samples]' --inclusive)" = '["main",1260]' ]
	[ "$(json 'map(select(.symbol == "hot") | [.caller_symbol, .samples])' -c)" = '[[null,1050],["rec",50],["right",100],["left",900]]' ]
	[ "$(json 'map(select(.parent == null) | .total_samples)' --tree)" = '[1300,300]' ]
	[ "$(json '.[0] | [.old_samples, .samples, .significant]' -l '{' session:old '}' '{}')" = '[450,1050,true]' ]
	[ "$(json 'map(select(.counter == "stored") | .value)' --stats)" = '[1600]' ]
	[ "$(json '.[0] | [.start, .cpus]' --timeline)" = '["2023-11-14T22:13:20Z",0.13]' ]
	[ "$(json . -t 100)" = '[]' ]
}

@test "no name breaks a format or runs in a spreadsheet" {
	need jq
	printf '%s\n' "app /$NASTY" "1 $NASTY $NASTY" | make_session
	report -ln --format=csv >report.csv
	[ "$(wc -l <report.csv)" = 1 ]
	grep -qF ',"'\''=cmd|""<a&b>"",;\x0a\x1b[0m\xff' report.csv
	report -l --format=json | jq -e '.[0].symbol | startswith("=cmd|\"<a&b>\",;\n\u001b[0m\\xff\u202e")'
	xml -c
	[[ $(xpath //symboldata/@name) == '=cmd|"<a&b>",;\x0a'* ]]
}

@test "XML nests symbols in binaries and modules, with calls" {
	demo_rows | make_session
	xml -c -g
	local hot
	hot=$(xpath '//symboldata[@name="hot"]/@id')
	[ "$(xpath '/profile/binary[@name="/src/demo/app"]/count')" = 700 ]
	[ "$(xpath '/profile/binary[1]/module[@name="/lib/libw.so"]/count')" = 150 ]
	[ "$(xpath "/profile/binary/symbol[@idref=$hot]/count")" = 450 ]
	[ "$(xpath "sum(/profile/binary/symbol[@idref=$hot]/callers/module/symbol/count)")" = 450 ]
	[ "$(xpath "/profile/binary/symbol[@idref=$hot]/callees//symbol[@self='true']/count")" = 450 ]
}

@test "XML has processes and threads, classes, and details" {
	make_session <<'EOF'
app /a tgid=5 tid=5 cpu=0
1 hot+4
app /a tgid=5 tid=6 cpu=1
2 hot+4
4 hot+8
event faults
8 hot+8
EOF
	xml -d
	[ "$(xpath 'count(//class)')" = 3 ]
	[ "$(xpath 'sum(//process[@pid=5]/count)')" = 15 ]
	[ "$(xpath 'sum(//thread[@tid=6]/module/symbol/count)')" = 14 ]
	[ "$(xpath '//thread[@tid=6]//symbol/@detaillo')-$(xpath '//thread[@tid=6]//symbol/@detailhi')" = 1-2 ]
	[ "$(xpath 'sum(//detaildata[@vmaoffset="00000008"]/count)')" = 12 ]
	refused 'XML has no place for --accumulated' -X -a
}

@test "XML details carry the code of a real file" {
	need cc
	echo 'int main(void) { return 0; }' | cc -x c -o real -
	printf '%s\n' "app $PWD/real" '3 main' | make_session
	xml -d
	[ "$(xpath 'string-length(//bytes) div 2')" = "$(xpath //symboldata/@codelength)" ]
}
