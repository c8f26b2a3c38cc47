"""Stands in for a busy service: it handles one order after another until it is ended."""

import itertools
import json

PRICES = [(f"item-{number}", number % 50 + 1) for number in range(500)]


def find_price(item: str) -> int:
    for name, price in PRICES:
        if name == item:
            return price
    raise KeyError(item)


def render(order: int, total: int) -> str:
    return json.dumps({"order": order, "total": total})


def handle(order: int) -> str:
    total = 0
    for line in range(3):
        total += find_price(f"item-{(order + 97 * line) % 500}")
    return render(order, total)


def serve() -> None:
    for order in itertools.count():
        handle(order)


serve()
