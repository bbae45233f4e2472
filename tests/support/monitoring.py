"""A server as its operator's tools see it."""

import requests
from prometheus_client.parser import text_string_to_metric_families

from quartermaster.model.accounts import Role
from quartermaster.services.accounts.management import add_account
from tests.support import PASSWORD

SCRAPER = "prometheus", PASSWORD


def add_scraper(site):
    add_account(site, *SCRAPER, Role.OPERATOR)


def fetch(url, auth=None, **headers):
    return requests.get(url, auth=auth, headers=headers, timeout=60)


def scrape(server, auth=None):
    """By name without the prefix, and then the values of the labels in the order of their names."""
    response = fetch(f"{server}/metrics", auth)
    assert response.status_code == 200
    return {
        (name.removeprefix("quartermaster_"), *map(labels.get, sorted(labels))): value
        for family in text_string_to_metric_families(response.text)
        for name, labels, value, *_ in family.samples
    }
