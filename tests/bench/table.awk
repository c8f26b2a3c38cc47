# Aligns the rows that lib.sh wrote. A line with no tab is a heading or a note.
BEGIN {
	FS = "\t"
	add("measure\tours\tpeer\tratio\ttarget\t")
}

{ add($0) }

function add(line,    count, column, cells) {
	lines[++total] = line
	count = split(line, cells)
	for (column = 1; count > 1 && column <= count; column++)
		if (length(cells[column]) > width[column])
			width[column] = length(cells[column])
}

END {
	format = "%-" width[1] "s  %" width[2] "s  %" width[3] "s  %" width[4] "s  %-" width[5] "s  %s"
	for (row = 1; row <= total; row++) {
		line = lines[row]
		if (split(line, cell) > 1)
			line = sprintf(format, cell[1], cell[2], cell[3], cell[4], cell[5], cell[6])
		sub(/ +$/, "", line)
		print line
	}
}
