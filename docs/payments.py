"""Print the walk-through's made-up payments as JSON lines: one day's, as untidy as a real topic's."""

import argparse
import json
import math
import random
import signal
from datetime import datetime, timedelta

PER_DAY = 20_000
COUNTRY_RISK = {"DE": -0.5, "FR": 0.0, "US": 0.3, "BR": 0.8}
DOMAIN_RISK = {"example.com": 0.0, "example.org": 0.0, "example.net": 0.0, "throwaway.example": 1.5}


def payment(day: int, number: int, in_cents: bool, is_settled: bool) -> dict[str, object]:
    country, domain = random.choice(list(COUNTRY_RISK)), random.choice(list(DOMAIN_RISK))
    amount, age = round(random.lognormvariate(3.5, 1), 2), random.randrange(1000)
    risk = 0.9 * math.log(amount / 30) + COUNTRY_RISK[country] + DOMAIN_RISK[domain] - age / 500 - 2
    is_chargeback = random.random() < 1 / (1 + math.exp(-risk))
    amount = round(100 * amount) if in_cents else amount
    record = {
        "type": "payment",
        "id": f"p{day}-{number}",
        "created_at": (datetime(2026, 3, day) + timedelta(days=number / PER_DAY)).isoformat(timespec="seconds"),
        "amount": random.choice([amount, str(amount)]),
        "country": random.choice([country, country.lower()]),
        "email": f"user{random.randrange(10**9)}@{domain}",
        "account": {"age_days": age if random.random() < 0.9 else random.choice([None, "N/A"])},
    }
    if is_settled:
        record |= {"status": "chargeback", "dispute_fee": 15} if is_chargeback else {"status": "paid"}
    return record


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("day", type=int, help="of the month")
    parser.add_argument("--cents", action="store_true", help="give amounts in cents, as a faulty producer might")
    parser.add_argument("--unsettled", action="store_true", help="leave out the outcomes")
    options = parser.parse_args()
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # end quietly when the reader does
    random.seed(options.day)
    for number in range(PER_DAY):
        print(json.dumps(payment(options.day, number, options.cents, not options.unsettled)))
        if number % 100 == 50:
            print(json.dumps({"type": "heartbeat"}))
    print('{"type": "payment", "id": "cut sh')
