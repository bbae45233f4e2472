"""What many tests share."""

from datetime import UTC, datetime

from quartermaster.model.pools import Pool

PASSWORD = "correct horse battery"
POOLS = (
    Pool("compute", 10, "nodes", assurance=0.99, correlation=0),
    Pool("storage", 2048, "GiB", assurance=0.999, correlation=0),
)


class Clock:
    """Stands still until a test moves it."""

    def __init__(self):
        self.now = datetime(2027, 1, 1, tzinfo=UTC)

    def __call__(self):
        return self.now

    def advance(self, duration):
        self.now += duration
