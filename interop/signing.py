"""Sets a site up for a stack that signs, and notes how its requests name their certificate."""

from io import BytesIO
from pathlib import Path

from lxml import etree
from werkzeug import Request

from quartermaster.model.certificates import as_pem
from quartermaster.model.settings import Settings
from quartermaster.services.accounts.management import trust_certificate
from quartermaster.services.accounts.signing_keys import rotate_key
from tests.support.settings import apply_settings
from tests.support.signing import issued, signer


def require_signatures(site, workdir, now):
    """Register a certificate for alice, and put the files that she needs in the stack's folder."""
    alice, issuer, own = issued("alice", by="next"), signer("next"), signer("site")
    trust_certificate(site, "alice", alice.certificate)
    rotate_key(site, now, own)
    apply_settings(site, Settings(require_signatures=True))
    Path(workdir, "key.pem").write_text(alice.key_pem())
    chain = as_pem(alice.certificate) + as_pem(issuer.certificate)
    Path(workdir, "certificate.pem").write_text(chain)
    Path(workdir, "site.pem").write_text(as_pem(own.certificate))


def noting_key_references(application, kinds):
    def note(environ, start_response):
        if body := Request(environ).get_data():
            environ["wsgi.input"] = BytesIO(body)
            for reference in etree.fromstring(body).iterfind(".//{*}SecurityTokenReference/*"):
                value_type = reference.get("ValueType", "").rpartition("#")[2]
                kinds.add(f"{etree.QName(reference).localname} {value_type}".strip())
        return application(environ, start_response)

    return note
