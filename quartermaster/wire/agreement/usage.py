"""Read and write an agreement's ReportUsage and ReviewUsage."""

from collections.abc import Iterable

from quartermaster.model.agreements.choices import Option
from quartermaster.model.delivery.usage import REVIEW_DAYS, Review, Sample, Share, check_batch
from quartermaster.model.errors import InvalidOffer, InvalidRequest
from quartermaster.model.time.text import parse_time
from quartermaster.wire.elements import (
    Element,
    add,
    add_optional,
    new,
    read_number,
    read_time,
    text_of,
    to_text,
)
from quartermaster.wire.namespaces import QMB, WSAG
from quartermaster.wire.terms.compositors import read_terms, write_terms

_PART, _SAMPLE, _UNITS = QMB("part"), QMB("sample"), QMB("units")
_COUNTS = {"samples": "samples", "above_peak": "abovePeak", "above_quantile": "aboveQuantile"}


def write_report(samples: Iterable[Sample], units: str | None) -> Element:
    message = new(QMB("ReportUsage"))
    add_optional(message, _UNITS, units)
    series: dict[str, Element] = {}
    for sample in samples:
        if sample.part not in series:
            series[sample.part] = add(message, QMB("Usage"))
            add(series[sample.part], _PART, sample.part)
        element = add(series[sample.part], _SAMPLE)
        element.set("time", to_text(sample.time))
        element.set("amount", to_text(sample.amount))
    return message


def read_report(message: Element) -> tuple[list[Sample], str | None]:
    found = [
        (part, sample)
        for usage in message.iterfind(QMB("Usage"))
        for part in [text_of(usage, _PART)]
        for sample in usage.iterfind(_SAMPLE)
    ]
    check_batch(len(found))
    try:
        samples = [
            Sample(
                part,
                parse_time(sample.get("time", ""), "The time of a sample"),
                read_number(sample.get("amount", "")),
            )
            for part, sample in found
        ]
    except InvalidOffer as error:
        raise InvalidRequest(str(error)) from None
    return samples, message.findtext(_UNITS)


def write_review_request(days: int) -> Element:
    message = new(QMB("ReviewUsage"))
    add(message, QMB("days"), days)
    return message


def read_review_request(message: Element) -> int:
    return int(read_number(message.findtext(QMB("days"), str(REVIEW_DAYS))))


def write_reviews(reviews: Iterable[Review]) -> Element:
    reply = new(QMB("ReviewUsageResponse"))
    for review in reviews:
        element = add(reply, QMB("Review"))
        add(element, _PART, review.part)
        add(element, QMB("pool"), review.pool)
        add(element, _UNITS, review.units)
        for field, tag in _COUNTS.items():
            add(element, QMB(tag), getattr(review, field))
        add(element, QMB("over"), review.over)
        if review.share:
            share = add(element, QMB("Share"))
            for field, value in vars(review.share).items():
                add(share, QMB(field), value)
        if review.correction:
            add(element, QMB("Correction")).append(write_terms(Option((review.correction,))))
        add_optional(element, QMB("reason"), review.reason)
        add_optional(element, QMB("notFollowed"), review.not_followed)
    return reply


def read_reviews(reply: Element) -> list[Review]:
    return [_read_review(element) for element in reply.iterfind(QMB("Review"))]


def _read_review(element: Element) -> Review:
    share, terms = element.find(QMB("Share")), element.find(f"{QMB('Correction')}/{WSAG('Terms')}")
    return Review(
        part=text_of(element, _PART),
        pool=text_of(element, QMB("pool")),
        units=text_of(element, _UNITS),
        **{field: int(text_of(element, QMB(tag))) for field, tag in _COUNTS.items()},
        over=text_of(element, QMB("over")) == "true",
        share=None if share is None else _read_share(share),
        correction=None if terms is None else read_terms(terms)[0].parts[0],
        reason=element.findtext(QMB("reason")),
        not_followed=element.findtext(QMB("notFollowed")),
    )


def _read_share(share: Element) -> Share:
    demand, served = (read_number(text_of(share, QMB(name))) for name in ("demand", "served"))
    return Share(read_time(share, QMB("time")), demand, served)
