import pytest

from tests.support.enforcing import enforced, plain


@pytest.fixture
def yard(site):
    return plain(site)


@pytest.fixture(params=["enforced", "plain"])
def any_yard(request, site, tmp_path):
    if request.param == "plain":
        yield plain(site)
    else:
        with enforced(site, tmp_path) as yard:
            yield yard
