"""Job records of accounts that take turns on one machine."""

import random
from datetime import timedelta


def sacct_output(accounts, end, cores, days=21, at_once=2):
    """Every two hours, `at_once` of the accounts start a job of up to `cores`."""
    chance, lines = random.Random(1), ["JobID|Account|User|Start|End|AllocCPUS|AllocNodes"]
    for hour in range(days * 24, 0, -2):
        start = end - timedelta(hours=hour)
        times = f"{start:%FT%T}|{start + timedelta(hours=2):%FT%T}"
        for account in chance.sample(accounts, at_once):
            size = chance.choice([cores // 2, cores, cores])
            lines.append(f"{len(lines)}|{account}|someone|{times}|{size}|{size}")
    return "\n".join(lines) + "\n"
