import pytest

from quartermaster.store.database import holds_site


@pytest.fixture
def site_file(request):
    return request.config.rootpath / "examples/site.toml"


def test_looking_makes_no_site_but_applying_does(run, empty_url, site_file):
    assert "There is no site at" in run(f"pools --database {empty_url}", status=2)
    assert "Dry run" in run(f"apply {site_file} --dry-run --database {empty_url}")
    assert not holds_site(empty_url)
    run(f"apply {site_file} --database {empty_url}")
    assert "compute" in run(f"pools --database {empty_url}")


@pytest.mark.parametrize("dialect", ["postgres"])
def test_the_message_shows_no_password(run, empty_url):
    url = empty_url.replace("@", ":sesame@") + "&password=sesame"
    message = run(f"pools --database {url}", status=2)
    assert "There is no site at" in message
    assert "sesame" not in message
