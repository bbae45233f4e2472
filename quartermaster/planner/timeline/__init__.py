"""Demand over time, kept as one cycle where it recurs.

A register sorts demands into lanes by cycle. A load is one lane during a span, and a view is all
the loads of a span. The searches split views until these are exact.
"""
