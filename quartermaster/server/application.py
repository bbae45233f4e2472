"""The WSGI application: routes."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from wsgiref.types import WSGIApplication

from werkzeug import Request, Response
from werkzeug.exceptions import HTTPException, NotFound
from werkzeug.routing import Map, Rule

from quartermaster.agreements.catalogue import read_settings
from quartermaster.agreements.signing_in import Authenticator
from quartermaster.agreements.site import Site
from quartermaster.agreements.site_keys import site_certificates
from quartermaster.model.certificates import as_pem
from quartermaster.model.errors import Unavailable
from quartermaster.server.calls import (
    AGREEMENT_PATH,
    FACTORY_PATH,
    NEGOTIATION_FACTORY_PATH,
    NEGOTIATION_PATH,
)
from quartermaster.server.description import wsdl_at
from quartermaster.server.exchange import Backend, Exchange
from quartermaster.wire.documents import SCHEMAS

_XML = "text/xml"


def system_clock() -> datetime:
    return datetime.now(UTC)


def create_application(
    site: Site,
    *,
    clock: Callable[[], datetime] = system_clock,
    public_url: str | None = None,
) -> WSGIApplication:
    """Addresses start with `public_url`, or else with the host that each request names."""
    backend = Backend(site, Authenticator(site), clock)

    def base_url(request: Request) -> str:
        return (public_url or request.root_url).rstrip("/")

    def soap(port: str, request: Request, key: str = "") -> Response:
        return Exchange(backend, request, port).answer(base_url(request), key)

    def wsdl(request: Request) -> Response:
        signed = read_settings(site).require_signatures
        text = wsdl_at(base_url(request), request.path, require_signatures=signed)
        return Response(text, mimetype=_XML)

    def certificates(_: Request) -> Response:
        bundle = "".join(map(as_pem, site_certificates(site, clock())))
        return Response(bundle, mimetype="application/x-pem-file")

    def health(_: Request) -> Response:
        try:
            site.check()
        except Unavailable:
            return Response("The database does not answer.\n", 503)
        return Response("ok\n")

    routes = Map(
        [
            Rule(FACTORY_PATH, methods=["POST"], endpoint=partial(soap, "AgreementFactory")),
            Rule(f"{AGREEMENT_PATH}<key>", methods=["POST"], endpoint=partial(soap, "Agreement")),
            Rule(
                NEGOTIATION_FACTORY_PATH,
                methods=["POST"],
                endpoint=partial(soap, "NegotiationFactory"),
            ),
            Rule(
                f"{NEGOTIATION_PATH}<key>", methods=["POST"], endpoint=partial(soap, "Negotiation")
            ),
            Rule(FACTORY_PATH, methods=["GET"], endpoint=wsdl),
            Rule(NEGOTIATION_FACTORY_PATH, methods=["GET"], endpoint=wsdl),
            Rule("/xsd/<name>", methods=["GET"], endpoint=_schema),
            Rule("/certificates", methods=["GET"], endpoint=certificates),
            Rule("/healthz", methods=["GET"], endpoint=health),
        ]
    )

    @Request.application
    def application(request: Request) -> Response:
        try:
            view, arguments = routes.bind_to_environ(request).match()
            response: Response = view(request, **arguments)
        except HTTPException as error:
            return _plain(error, request)
        except Unavailable as error:
            return Response(f"{error}\n", 503)
        return response

    return application


def _schema(_: Request, name: str) -> Response:
    if name not in SCHEMAS:
        raise NotFound
    return Response(SCHEMAS[name].read_bytes(), mimetype=_XML)


def _plain(error: HTTPException, request: Request) -> Response:
    """A person who mistypes the address reads this in a terminal."""
    text = f"{error.name}. SOAP requests are POSTed; start from {FACTORY_PATH}?wsdl\n"
    return Response(text, error.code, error.get_headers(request.environ), mimetype="text/plain")
