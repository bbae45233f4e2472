import re

from benchmarks import long_history


def test_the_benchmark_runs_the_command_on_the_file_that_it_wrote():
    figures = long_history.measure(3, 16)
    assert figures["Days tested, and calibrated"] == "2, 2"
    assert re.fullmatch(r".* s of CPU\), [1-9]\d+ MiB", figures["The whole command"])
