"""The key with which the site signs."""

import logging
from datetime import datetime, timedelta
from pathlib import Path

from quartermaster.model.certificates import Certificate, Signer, fingerprint, why_invalid
from quartermaster.model.errors import InvalidSite, Unavailable
from quartermaster.model.log_events import LogEvent
from quartermaster.services.site import Site

log = logging.getLogger(__name__)

_NAME, _LIFETIME = "Quartermaster site", timedelta(days=3652)


def site_signer(site: Site, now: datetime) -> Signer:
    """Return the site's signing key, and create one if it has none."""
    with site.reading() as records:
        signer = records.keys.signer()
    signer = signer or _first_signer(site, now)
    if why := why_invalid(signer.certificate, now):
        raise Unavailable(f"The site cannot sign. {why} Its operator must rotate the key.")
    return signer


def _first_signer(site: Site, now: datetime) -> Signer:
    if problem := key_file_problem(site):
        raise _cannot_sign(problem)
    with site.writing() as records:
        # Another server may have had its turn first.
        if not records.keys.exists():
            fresh = Signer.self_signed(_NAME, records.clock.confirmed(now), _LIFETIME)
            try:
                records.keys.replace(fresh)
            except InvalidSite as error:
                raise _cannot_sign(str(error)) from None
            records.audit.add("site", "key.create", fingerprint(fresh.certificate), at=now)
            records.commit()
    return site_signer(site, now)


def _cannot_sign(problem: str) -> Unavailable:
    """Log the problem, which names a path, and return an error that tenants may read."""
    log.error(LogEvent("key_file_unusable", message=problem))
    return Unavailable(
        "The site cannot sign without its key file. Its operator must provide that file, "
        "or rotate the key: `quartermaster key show` says how."
    )


def key_file_path(site: Site) -> Path:
    with site.reading() as records:
        return records.keys.file.path


def key_file_problem(site: Site) -> str | None:
    """Return what the operator must do, if the site has a key that its key file does not open."""
    with site.reading() as records:
        if not records.keys.exists() or records.keys.signer():
            return None
        file = records.keys.file
    rotate = "quartermaster key rotate" + (" --force" if file.is_shared else "")
    return (
        f"Receipts, tickets and replies cannot be signed: the key file {file.path} is missing, "
        "unreadable or not this site's. Copy the site's key file there, or name it in "
        f"QUARTERMASTER_KEY_FILE. If it is lost, run `{rotate}`; what was signed before still "
        "verifies."
    )


def rotate_key(
    site: Site, now: datetime, signer: Signer | None = None, *, force: bool = False
) -> Certificate:
    """Sign with this key from now on, or with a new one."""
    with site.reading() as records:
        is_shared = records.keys.file.is_shared
    # Under another file than theirs, the new key would be of no use to the other servers.
    if is_shared and not force and (problem := key_file_problem(site)):
        raise InvalidSite(problem)
    signer = signer or Signer.self_signed(_NAME, now, _LIFETIME)
    if why := why_invalid(signer.certificate, now):
        raise InvalidSite(f"{why} Give one that is valid now.")
    with site.writing() as records:
        records.clock.check()
        records.keys.replace(signer)
        records.audit.add(site.operator, "key.rotate", fingerprint(signer.certificate), at=now)
        records.commit()
    return signer.certificate


def site_certificates(site: Site, now: datetime) -> list[Certificate]:
    """Return every certificate that the site has ever signed with, newest first."""
    with site.reading() as records:
        certificates = records.keys.certificates()
    return certificates or [site_signer(site, now).certificate]
