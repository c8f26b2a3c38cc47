<?php
// A site whose requests come in turn to two pages of the same shape, so that without opcache each
// page's functions lie where the other's did. Only one calls md5(), and only the other sha1().

spl_autoload_register(function (string $class): void {
    require __DIR__ . '/' . strtolower($class) . '.php';
});

function route(int $number): string
{
    $class = $number % 2 ? 'Left' : 'Rite';
    return (new $class())->render(range(1, 2500));
}

$status = function_exists('opcache_get_status') ? opcache_get_status(false) : false;
echo empty($status['jit']['on']) ? 'interpreted ' : 'compiled ', strlen(route((int) $_SERVER['QUERY_STRING']));
