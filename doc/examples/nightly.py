"""Stands in for a job that runs at night: it keeps a CPU busy for a few seconds."""

import time


def count_duplicates(orders: list[int]) -> int:
    duplicates = 0
    for order in orders:
        duplicates += orders.count(order) > 1
    return duplicates


def write_report() -> None:
    while time.process_time() < 4:
        count_duplicates(list(range(2000)))


write_report()
