#!/usr/bin/env python3
"""Writes three tables of made-up customers to the working folder, as a billing system might.

customers.csv and later.csv say who left, and current.csv has those who are still there.
"""

import csv
import math
import random

CONTRACTS = {"Month-to-month": 1.3, "One year": -0.2, "Two year": -1.2}
PAYMENTS = {"Electronic check": 0.5, "Mailed check": 0.0, "Card, automatic": -0.2}
HEADER = ["CustomerID", "Tenure", "Contract", "Payment", "Calls", "Monthly", "Total", "Churn"]


def customer(draw: random.Random, number: int) -> list[object]:
    contract = draw.choices(list(CONTRACTS), weights=[5, 2, 3])[0]
    payment = draw.choice(list(PAYMENTS))
    tenure = int(72 * draw.random() ** (2 if contract == "Month-to-month" else 0.7))
    calls = int(draw.expovariate(0.6))
    monthly = draw.uniform(19, 119)
    odds = CONTRACTS[contract] + PAYMENTS[payment] + (monthly - 70) / 35 - 0.45 * math.log1p(tenure)
    odds += 1.2 * (calls > 2 and tenure < 24) - 1.1
    has_left = draw.random() < 1 / (1 + math.exp(-odds))
    total = f"{monthly * tenure * draw.uniform(0.9, 1.1):.2f}" if tenure else " "
    return [f"{number * 7919 % 100000:05}-C", tenure, contract, payment, calls, f"${monthly:.2f}",
            total, "Yes" if has_left else "No"]


def main() -> None:
    draw = random.Random(1)
    for name, numbers in [("customers", range(6000)), ("later", range(6000, 8000)),
                          ("current", range(8000, 9000))]:
        width = len(HEADER) - (name == "current")
        with open(f"{name}.csv", "w", newline="", encoding="utf-8") as file:
            rows = [HEADER, *(customer(draw, number) for number in numbers)]
            csv.writer(file).writerows(row[:width] for row in rows)


if __name__ == "__main__":
    main()
