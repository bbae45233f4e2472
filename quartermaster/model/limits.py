"""Limits on requests and names. Each is well above real use; past it we refuse at once."""

import re

from quartermaster.model.errors import InvalidOffer, InvalidSite

BODY_BYTES = 4 * 1024 * 1024
XML_DEPTH = 48
# A body full of the shortest PMF points has 155,000 elements.
XML_ELEMENTS = 200_000
# Of one element, and in scope at one element.
XML_ATTRIBUTES = XML_NAMESPACES = 256
# What comes before the content of a SOAP Body, and so is read before the caller is known: its
# size, and its elements, attributes and namespace declarations.
HEADER_BYTES, HEADER_NODES = 128 * 1024, 2_048
# Of an XPath query: its characters, its processor time, its memory besides the document's, and
# how much larger than the document its result may be.
QUERY_LENGTH, QUERY_SECONDS = 8_192, 2
QUERY_MEMORY_BYTES, QUERY_EXTRA_BYTES = 256 * 1024 * 1024, 1024 * 1024
NAME_LENGTH = 200
# Counting those in every option of a choice.
PARTS = 256
# Requirements or dimensions of one part, zone rules, foreign elements, or items of leeway.
DETAILS = 128
# Skips and spikes of one part.
DEVIATIONS = 500
TREND_MONTHS = 120
# Those three in a whole offer, times their dimensions. Every part may have a trend.
OFFER_PIECES = 32_000
# Offers in one Negotiate.
PROPOSALS = 8
# Stretches in one answer about availability.
VACANCIES = 5_000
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
# Samples of usage in one report. They fit in one body whatever the names of the parts.
SAMPLES = 10_000
# The newest samples that are kept of one part: a month at one a minute.
SAMPLES_KEPT = 50_000
# The age of the oldest sample that can be reported or reviewed.
USAGE_DAYS = 366


IDENTIFIER = re.compile(r"[A-Za-z0-9][A-Za-z0-9._@-]{0,63}")


def check_identifier(name: str, field: str) -> None:
    """Refuse a name that is not plain enough for a URI or for Basic credentials."""
    if not IDENTIFIER.fullmatch(name):
        raise InvalidSite(
            f"{field} {name[:80]!r} is not allowed. Use up to 64 letters, digits and . _ @ -, "
            "starting with a letter or a digit."
        )


def check_label(text: str, field: str) -> None:
    if not text.strip() or len(text) > NAME_LENGTH:
        raise InvalidOffer(f"{field} must have 1 to {NAME_LENGTH} characters.")
    if re.search("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", text):
        raise InvalidOffer(f"{field} {text!r} holds a control character. Use one line of text.")
