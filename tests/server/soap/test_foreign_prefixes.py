import pytest

from quartermaster.wire.elements import read_qname
from quartermaster.wire.namespaces import GLUE, QMG, WSNT
from tests.support.soap import term
from tests.wire.booking import part, properties


@pytest.mark.parametrize("namespace", [GLUE, QMG, WSNT], ids=lambda each: each.prefix)
def test_a_tenants_own_prefix_for_one_of_our_namespaces_keeps_its_meaning(namespace, alice):
    tier = f'<other:Tier xmlns:g="{namespace.uri}">g:Share</other:Tier>'
    reply = properties(alice, part("app", 1) + term("plan", "other:Plan", tier), tier)
    assert [read_qname(tier) for tier in reply.all("other:Tier")] == [namespace("Share")] * 2
