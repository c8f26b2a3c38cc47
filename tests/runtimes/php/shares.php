<?php
// Runs for ever, and writes to the file argv[1] the percentage of its CPU time that heavy() took.

function cpu_us(): int
{
    $usage = getrusage();
    return ($usage['ru_utime.tv_sec'] + $usage['ru_stime.tv_sec']) * 1000000
        + $usage['ru_utime.tv_usec'] + $usage['ru_stime.tv_usec'];
}

function spin(int $turns): int
{
    $sum = 0;
    for ($i = 0; $i < $turns; $i++) { $sum += $i % 7; } // the hot line
    return $sum;
}

class Worker
{
    public int $sum;

    public function __construct()
    {
        $this->sum = spin(300000);
    }
}

function heavy(): int
{
    return spin(700000);
}

function light(): int
{
    return (new Worker())->sum;
}

function main(string $log, int $turns): void
{
    $in_heavy = 0;
    $began = cpu_us();
    for ($turn = 1; $turn <= $turns; $turn++) {
        $before = cpu_us();
        heavy();
        $in_heavy += cpu_us() - $before;
        light();
        if ($turn % 40 == 0) {
            file_put_contents("$log.new", sprintf("%.2f\n", 100 * $in_heavy / (cpu_us() - $began)));
            rename("$log.new", $log);
        }
    }
}

main($argv[1], (int) ($argv[2] ?? PHP_INT_MAX));
