"""What metering costs: a booking's time, the database's growth, and a month's report."""

from benchmarks.metered_history import growth, report_time
from benchmarks.metered_servers import booking_times
from benchmarks.reporting import is_quick_run, report


def main() -> None:
    if is_quick_run(__doc__):
        report(booking_times(10, 3) | growth(2, 1, 1) | report_time(10, 3))
    else:
        report(booking_times(1000, 100) | growth(365, 5, 8) | report_time(1000, 50))


if __name__ == "__main__":
    main()
