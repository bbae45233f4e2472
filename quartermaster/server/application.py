"""The WSGI application, which routes to SOAP ports, the console and the probes."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from threading import Event
from urllib.parse import quote
from wsgiref.types import WSGIApplication

from werkzeug import Request, Response
from werkzeug.exceptions import HTTPException, NotFound
from werkzeug.routing import Map, Rule

from quartermaster.console.application import create_console, is_console_path
from quartermaster.enforcement.backends import knows_identity, read_occupancy
from quartermaster.model.certificates import as_pem
from quartermaster.model.errors import Unavailable
from quartermaster.server.brokering import open_service
from quartermaster.server.monitoring.metrics import Metrics
from quartermaster.server.monitoring.probes import Probes
from quartermaster.server.monitoring.requests import OPERATION, observe
from quartermaster.server.ports.calls import (
    AGREEMENT_PATH,
    FACTORY_GROUP_PATH,
    FACTORY_PATH,
    NEGOTIATION_FACTORY_PATH,
    NEGOTIATION_PATH,
    SUBSCRIPTION_PATH,
)
from quartermaster.server.soap.axis import schema_for_axis, wsdl_for_axis
from quartermaster.server.soap.exchange import Exchange, SoapContext
from quartermaster.server.soap.wsdl import wsdl_at
from quartermaster.services.accounts.authentication import Authenticator
from quartermaster.services.accounts.rate_limits import RateLimiter
from quartermaster.services.accounts.signing_keys import site_certificates
from quartermaster.services.admin.clock import system_clock
from quartermaster.services.capacity.pools import read_settings
from quartermaster.services.pacing import serving_request
from quartermaster.services.request_settings import remembering_settings
from quartermaster.services.site import Site
from quartermaster.wire.documents import SCHEMAS

_XML = "text/xml"


def create_application(
    site: Site,
    *,
    clock: Callable[[], datetime] = system_clock,
    public_url: str | None = None,
    metrics: Metrics | None = None,
    stopping: Event | None = None,
    rates: RateLimiter | None = None,
) -> WSGIApplication:
    """Build the application. Addresses start with `public_url`, or else the request's host."""
    site.identities.knows = knows_identity
    site.occupancies.read = read_occupancy
    backend = SoapContext(site, Authenticator(site, rates), clock, public_url)
    console = create_console(site, backend.authenticator, clock, public_url, open_service)
    metrics = metrics or Metrics()
    probes = Probes(site, backend.authenticator, clock, metrics, stopping or Event())

    def base_url(request: Request) -> str:
        return (public_url or request.root_url).rstrip("/")

    def soap(port: str, request: Request, key: str = "") -> Response:
        with remembering_settings():
            return Exchange(backend, request, port).answer(base_url(request), key)

    def wsdl(request: Request) -> Response:
        signed = read_settings(site).require_signatures
        text = wsdl_at(base_url(request), request.path, require_signatures=signed)
        if request.args.get("wsdl") == "axis":
            text = wsdl_for_axis(text)
        if project := request.args.get("project"):
            text = _for_project(text, project)
        return Response(text, mimetype=_XML)

    def certificates(_: Request) -> Response:
        bundle = "".join(map(as_pem, site_certificates(site, clock())))
        return Response(bundle, mimetype="application/x-pem-file")

    ports = {
        FACTORY_GROUP_PATH: "AgreementFactoryServiceGroup",
        FACTORY_PATH: "AgreementFactory",
        f"{AGREEMENT_PATH}<key>": "Agreement",
        NEGOTIATION_FACTORY_PATH: "NegotiationFactory",
        f"{NEGOTIATION_PATH}<key>": "Negotiation",
        f"{SUBSCRIPTION_PATH}<key>": "Subscription",
    }
    pages: dict[str, Callable[..., Response]] = {
        FACTORY_PATH: wsdl,
        NEGOTIATION_FACTORY_PATH: wsdl,
        "/xsd/<name>": _xsd,
        "/xsd/<any(axis):stack>/<name>": _xsd,
        "/certificates": certificates,
        "/healthz": probes.healthz,
        "/livez": probes.livez,
        "/readyz": probes.readyz,
        "/metrics": probes.metrics,
    }
    routes = Map()
    for path, port in ports.items():
        routes.add(Rule(path, methods=["POST"], endpoint=partial(soap, port)))
    for path, page in pages.items():
        routes.add(Rule(path, methods=["GET"], endpoint=page))

    def answer(request: Request) -> Response:
        # A SOAP request that is sent to the root gets a hint, not a page.
        if is_console_path(request.path) and (request.path, request.method) != ("/", "POST"):
            return console(request)
        try:
            view, arguments = routes.bind_to_environ(request).match()
            if request.method != "POST":
                request.environ[OPERATION] = view.__name__.lstrip("_")
            response: Response = view(request, **arguments)
        except HTTPException as error:
            return _plain(error, request)
        except Unavailable as error:
            return Response(f"{error}\n", 503)
        return response

    return Request.application(serving_request()(partial(observe, metrics, answer)))


def _for_project(wsdl: bytes, project: str) -> bytes:
    """Make the factories' addresses name a project, so that a generated client acts for it."""
    for path in (FACTORY_PATH, NEGOTIATION_FACTORY_PATH):
        wsdl = wsdl.replace(f'{path}"'.encode(), f'{path}?project={quote(project)}"'.encode())
    return wsdl


def _xsd(_: Request, name: str, stack: str | None = None) -> Response:
    if name not in SCHEMAS:
        raise NotFound
    return Response(schema_for_axis(name) if stack else SCHEMAS[name].read_bytes(), mimetype=_XML)


def _plain(error: HTTPException, request: Request) -> Response:
    """Return the error as plain text, for a person who mistypes the address in a terminal."""
    text = f"{error.name}. SOAP requests are POSTed; start from {FACTORY_PATH}?wsdl\n"
    return Response(text, error.code, error.get_headers(request.environ), mimetype="text/plain")
