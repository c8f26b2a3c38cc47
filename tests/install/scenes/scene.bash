# What the scenes share. They change the whole system, so they run only in the guest of booted-system.
# shellcheck shell=bash

[ "$(systemd-detect-virt)" = qemu ] || exit 1
trap 'journalctl -n 40 -u oprofiled -u opexport; opreport --system --stats' ERR
export HOME=/root SYSTEMD_PAGER=
cd || exit

wait_for() {
	for _ in {1..120}; do
		if "$@"; then return; fi
		sleep 1
	done
	return 1
}

# It takes whatever is posted, and writes down the request's first line.
stand_in() {
	# shellcheck disable=SC2016
	perl -MIO::Socket::INET -e '$| = 1;
		$server = IO::Socket::INET->new(LocalAddr => "127.0.0.1:4040", Listen => 5);
		while ($client = $server->accept) {
			$first = <$client>;
			while (<$client>) { $size = $1 if /^content-length: (\d+)/i; last if /^\r$/ }
			read $client, $body, $size;
			print $client "HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
			print $first;
		}' >posted
}
