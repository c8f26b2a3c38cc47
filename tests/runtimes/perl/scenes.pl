# scenes.pl: each way of calling ends in `spin`, for about the same time.
use strict;
use warnings;
use threads;
use utf8;
use List::Util qw(first);

sub spin {
	my $total = 0;
	$total += $_ * $_ for 1 .. 2_000_000;    # the hot line
	return $total;
}

sub in_begin { spin() }
BEGIN { in_begin() }

sub through_c { first { spin() } 1 }
sub sorting { my @sorted = sort { spin() + $a <=> $b } 1, 2; return }
sub Tied::TIESCALAR { bless [], shift }
sub Tied::FETCH { eval { spin() } }
sub magic { tie my $value, 'Tied'; my $copy = $value; return }
sub evaluating { eval 'spin(); 1' }
sub recursing { my $left = shift; $left ? recursing($left - 1) : spin() }
sub in_thread { spin() }
sub größe { spin() }
sub 函数 { größe() }

through_c();
sorting();
magic();
evaluating();
recursing(100);
threads->create(\&in_thread)->join;
函数();
