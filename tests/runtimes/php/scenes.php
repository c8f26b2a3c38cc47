<?php
// Reaches spin() in each way that PHP has, and prints the stacks that PHP itself sees there.

namespace Shop;

function spin(): int
{
    $names = array_map(
        fn ($call) => explode("\0", $call['class'] ?? '')[0] . (isset($call['class']) ? '::' : '') . $call['function'],
        array_reverse(debug_backtrace())
    );
    echo implode(';', $names), "\n";
    $sum = 0;
    $until = cpu_us() + 55000;
    while (cpu_us() < $until) {
        for ($i = 0; $i < 400000; $i++) { $sum += $i % 7; } // the hot line
    }
    return $sum;
}

function cpu_us(): int
{
    $usage = getrusage();
    return ($usage['ru_utime.tv_sec'] + $usage['ru_stime.tv_sec']) * 1000000
        + $usage['ru_utime.tv_usec'] + $usage['ru_stime.tv_usec'];
}

trait Priced
{
    public function price(): int { return spin() + 1; }
}

class Cart
{
    use Priced;

    public $count;

    public static function total(): int { return spin() + 1; }
    public function __call($name, $arguments) { return spin() + 1; }
    public function __get($name) { return spin() + 1; }
    public function __destruct() { spin(); }
}

function called_back(int $item): int { return spin() + $item; }
function through_c(): void { array_map('Shop\called_back', [1]); }
function dropping(): void { $cart = new Cart(); $cart->count = 1; }
function inner() { yield spin(); }
function middle() { yield from inner(); }
function outer() { yield from middle(); }
function generators(): void { foreach (outer() as $item) { continue; } }
function in_fiber(): void { \Fiber::suspend(); spin(); }
function recursing(int $depth): int { return $depth ? recursing($depth - 1) + 1 : spin(); }
function größe_函数(): void { spin(); }
function on_warning(): bool { return spin() > 0; }
function warning(): void { set_error_handler('Shop\on_warning'); echo $undefined; }

function objects(): void
{
    $cart = new Cart();
    $cart->price();
    $cart->not_declared();
    $cart->weight;
    Cart::total();
    $cart = null;
    (new class { public function unnamed(): void { spin(); } })->unnamed();
}

function fibers(): void
{
    $fiber = new \Fiber('Shop\in_fiber');
    $fiber->start();
    $fiber->resume();
}

through_c();
array_map('Shop\dropping', [1]);
generators();
objects();
recursing(70);
größe_函数();
warning();
if (class_exists('Fiber')) {
    fibers();
}
