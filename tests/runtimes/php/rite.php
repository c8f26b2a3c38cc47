<?php

class Rite
{
    public function render(array $rows): string
    {
        usort($rows, fn (int $a, int $b): int => $a % 13 <=> $b % 13);
        return json_encode(array_map([$this, 'row'], $rows));
    }

    private function row(int $number): string
    {
        for ($i = 0, $sum = 0; $i < 100; $i++) {
            $sum += $i * $number % 7;
        }
        return preg_replace('/[a-f]+(\d)/', '$1', sha1(str_repeat("row $sum", 40)));
    }
}
