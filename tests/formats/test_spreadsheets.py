import csv
from decimal import Decimal

import pytest

from quartermaster.formats.spreadsheets import csv_lines


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1+1", "\r=1", "  =1"])
def test_text_that_looks_like_a_formula_stays_text(text):
    assert list(csv.reader(csv_lines([[text]]))) == [[f"'{text}"]]


def test_text_cannot_leave_its_cell_and_numbers_stay_numbers():
    row = ['a",=1', "b;=1", -1.5, Decimal("-2.50"), None]
    assert list(csv_lines([row])) == ['"a"",=1","b;=1",-1.5,-2.50,""\r\n']
