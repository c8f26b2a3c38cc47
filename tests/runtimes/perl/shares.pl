# shares.pl LOG: runs until it is ended, and keeps in LOG the share of `heavy` by its own clock.
use strict;
use warnings;
use Time::HiRes qw(clock_gettime CLOCK_THREAD_CPUTIME_ID);

sub spin {
	my $total = 0;
	$total += $_ * $_ for 1 .. $_[0];
	return $total;
}

sub heavy { spin(61_000); return }
sub Some::Worker::new { spin(19_000); return }
sub light { Some::Worker->new; return }

my ($in_heavy, $in_all) = (0, 0);
for (my $turn = 0;; $turn++) {
	my $start = clock_gettime(CLOCK_THREAD_CPUTIME_ID);
	heavy();
	my $middle = clock_gettime(CLOCK_THREAD_CPUTIME_ID);
	light();
	$in_heavy += $middle - $start;
	$in_all += clock_gettime(CLOCK_THREAD_CPUTIME_ID) - $start;
	next if $turn % 50 != 10;
	open my $log, '>', "$ARGV[0].new" or die;
	print $log 100 * $in_heavy / $in_all, "\n";
	close $log;
	rename "$ARGV[0].new", $ARGV[0];
}
