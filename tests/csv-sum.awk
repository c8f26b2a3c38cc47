# awk -f csv-sum.awk FIELD [COLUMN=PATTERN...] <CSV: adds up a field over the rows that match. In a
# pattern only * is special. Fails if a column is not in the header.

function parse(line, cells,    count) {
	line = line ","
	for (count = 0; match(line, /^("([^"]|"")*"|[^,"]*),/); line = substr(line, RLENGTH + 1)) {
		cells[++count] = substr(line, 1, RLENGTH - 1)
		if (sub(/^"/, "", cells[count])) {
			sub(/"$/, "", cells[count])
			gsub(/""/, "\"", cells[count])
		}
	}
	return count
}

function column_of(name) {
	if (!(name in columns)) {
		print "csv-sum: no column " name >"/dev/stderr"
		failed = 1
		exit
	}
	return columns[name]
}

BEGIN {
	field = ARGV[1]
	for (i = 2; i < ARGC; i++) {
		at = index(ARGV[i], "=")
		names[i] = substr(ARGV[i], 1, at - 1)
		pattern = substr(ARGV[i], at + 1)
		gsub(/[][\\.^$+?(){}|]/, "\\\\&", pattern)
		gsub(/\*/, ".*", pattern)
		patterns[i] = "^" pattern "$"
	}
	ARGC = 1
}

{
	while (gsub(/"/, "\"") % 2 && (getline more) > 0)
		$0 = $0 "\n" more
	sub(/\r$/, "")
	count = parse($0, cells)
}

!has_header++ {
	for (i = 1; i <= count; i++)
		columns[cells[i]] = i
	column_of(field)
	for (i in names)
		column_of(names[i])
	next
}

{
	for (i in names)
		if (cells[column_of(names[i])] !~ patterns[i])
			next
	sum += cells[column_of(field)]
}

END {
	if (failed || !has_header)
		exit 1
	printf "%.12g\n", sum
}
