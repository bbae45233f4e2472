"""Seeded damage to text and to XML."""

from copy import deepcopy

from lxml import etree

AWKWARD = (
    *("", " ", "0", "-1", "-0", "1e308", "1e-320", "1e18", "NaN", "INF", "9" * 30, "0.5", "7", "٣"),
    *("true", "x" * 300, "é😀", "<&>", "a:b", ":", "infinity", "never", "[1]", "{}", '"', "\u2028"),
    *("0001-01-01T00:00:00+14:00", "9999-12-31T24:00:00Z", "9999-12-31T23:59:59.9999999Z"),
    *(
        "2040-02-30T00:00:00Z",
        "2040-01-02T09:00:00",
        "9990-01-02T09:00:00Z",
        "2027-01-01T00:00:00Z",
    ),
    *("P99999999999D", "P36600D", "-PT1S", "PT0.000001S", "PT1S", "P1M", "PT", "P1W", "P31D"),
    *("PERIODIC", "HOURLY", "MONTHLY", "YEARLY", "Pacific/Apia", "../etc/zone", "compute", "Fixed"),
)


def mutated_text(random, text):
    for _ in range(random.randint(1, 3)):
        start = random.randrange(len(text) + 1)
        end = start + random.choice([0, 1, 1, 3, 12])
        new = random.choice(
            [random.choice(AWKWARD), chr(random.randrange(128)), text[start:end] * 2]
        )
        text = text[:start] + new + text[end:]
    return text


def mutated_xml(random, document):
    """Mostly still well-formed, so that the damage gets past the parser."""
    if random.random() < 0.1:
        return mutated_text(random, document.decode()).encode()
    root = etree.fromstring(document)
    for _ in range(random.choice([1, 1, 2, 3])):
        elements = list(root.iterdescendants()) or [etree.SubElement(root, "empty")]
        target, other = random.choice(elements), random.choice(elements)
        match random.randrange(8):
            case 0:
                target.getparent().remove(target)
            case 1:
                target.addnext(deepcopy(target))
            case 2:
                other.append(deepcopy(target))
            case 3:
                target.tag = other.tag
            case 4 if named := [element for element in elements if element.attrib]:
                target = random.choice(named)
                target.set(random.choice(target.keys()), random.choice(AWKWARD))
            case _:
                leaves = [element for element in elements if not len(element) and element.text]
                random.choice(leaves or elements).text = random.choice(AWKWARD)
    return etree.tostring(root)
