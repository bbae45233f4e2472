"""What a console's page says."""

from urllib.parse import urlencode


def words(element):
    return " ".join(element.text_content().split())


def rows(element):
    return [[words(cell) for cell in row] for row in element.xpath(".//tbody/tr")]


def marked(page):
    """What was typed in each field that has a mistake."""
    return {field.name: field.value for field in page.xpath("//*[@aria-invalid]")}


def mistakes(page):
    return [words(each) for each in page.xpath("//*[@class='mistake']")]


def confirm(visitor, page, status=200, **fields):
    """Send the page's form that shows amounts, as its button would."""
    (form,) = page.xpath("//form[.//input[@name='seen']]")
    here = page.base_url.removeprefix(visitor.base)
    shown = {name: value for name, value in form.fields.items() if name in ("seen", "version")}
    return visitor.post(here, status, **shown, **fields)


def change(visitor, key, **fields):
    """Review a change and confirm it."""
    query = urlencode({"review": 1, **fields})
    return confirm(visitor, visitor.get(f"/console/agreements/{key}/change?{query}"))
