"""The key with which the site signs."""

from datetime import datetime, timedelta

from quartermaster.model.certificates import Certificate, Signer, fingerprint, why_invalid
from quartermaster.model.errors import InvalidSite, Unavailable
from quartermaster.services.site import Site

_NAME, _LIFETIME = "Quartermaster site", timedelta(days=3652)


def site_signer(site: Site, now: datetime) -> Signer:
    """Return the site's signing key, and create one if it has none."""
    with site.reading() as records:
        signer = records.keys.signer()
    if signer is None:
        fresh = Signer.self_signed(_NAME, now, _LIFETIME)
        with site.writing() as records:
            if (signer := records.keys.signer()) is None:
                records.keys.replace(signer := fresh)
                records.audit.add("site", "key.create", fingerprint(fresh.certificate), at=now)
                records.commit()
    if why := why_invalid(signer.certificate, now):
        raise Unavailable(f"The site cannot sign. {why} Its operator must rotate the key.")
    return signer


def rotate_key(site: Site, now: datetime, signer: Signer | None = None) -> Certificate:
    """Sign with this key from now on, or with a new one."""
    signer = signer or Signer.self_signed(_NAME, now, _LIFETIME)
    if why := why_invalid(signer.certificate, now):
        raise InvalidSite(f"{why} Give one that is valid now.")
    with site.writing() as records:
        records.keys.replace(signer)
        records.audit.add(site.operator, "key.rotate", fingerprint(signer.certificate), at=now)
        records.commit()
    return signer.certificate


def site_certificates(site: Site, now: datetime) -> list[Certificate]:
    """Return every certificate that the site has ever signed with, newest first."""
    with site.reading() as records:
        certificates = records.keys.certificates()
    return certificates or [site_signer(site, now).certificate]
