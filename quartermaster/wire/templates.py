"""wsag:Template: a pool's facts, and an offer for it to fill in."""

from dataclasses import asdict
from datetime import datetime, timedelta

from quartermaster.model.parts import Interval, Part
from quartermaster.model.pools import Pool
from quartermaster.model.quantities import Constant
from quartermaster.wire.elements import Element, add, child, new, text_of
from quartermaster.wire.namespaces import QM, WSAG
from quartermaster.wire.offers import write_context
from quartermaster.wire.terms import write_terms


def write_template(pool: Pool, now: datetime) -> Element:
    """As it stands, it asks for one unit for the next hour."""
    template = new(WSAG("Template"))
    template.set(WSAG("TemplateId"), pool.name)
    add(template, WSAG("Name"), pool.name)
    context = write_context(None)
    add(context, WSAG("TemplateId"), pool.name)
    facts = add(context, QM("Pool"))
    for field, value in list(asdict(pool).items())[:6]:
        add(facts, QM(field), " ".join(value.split()) if field == "description" else value)
    start = now.replace(microsecond=0)
    one = Interval(timedelta(0), Constant(min(1, pool.capacity), units=pool.units))
    part = Part(pool=pool.name, start=start, end=start + timedelta(hours=1), intervals=(one,))
    template.extend([context, write_terms([part])])
    add(template, WSAG("CreationConstraints"))
    return template


def read_pool(template: Element) -> Pool:
    facts = child(child(template, WSAG("Context")), QM("Pool"))
    return Pool(
        name=text_of(facts, QM("name")),
        capacity=float(text_of(facts, QM("capacity"))),
        units=text_of(facts, QM("units")),
        assurance=float(text_of(facts, QM("assurance"))),
        correlation=float(text_of(facts, QM("correlation"))),
        description=text_of(facts, QM("description")),
    )
