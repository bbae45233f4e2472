"""What one request may hold. Each limit is well above real use; past it we refuse at once."""

BODY_BYTES = 4 * 1024 * 1024
XML_DEPTH = 48
NAME_LENGTH = 200
PARTS = 64
# A year hour by hour has 8,784 intervals.
INTERVALS = 10_000
PMF_POINTS = 4_096
# All the points of one offer, once its named distributions are PMFs.
OFFER_POINTS = 250_000
# An exabyte in bytes.
VALUE = 1e18
# A level may change twice a minute without end. A faster calendar may change it this often in all.
SETTINGS_A_WEEK = 20_160
OFFSET_DAYS = 36_600
