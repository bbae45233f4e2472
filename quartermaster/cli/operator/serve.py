"""Starting the server."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from quartermaster.cli.access import database_url
from quartermaster.cli.options import Data, Database, Port
from quartermaster.model.errors import InvalidSite


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


def serve(
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Port = 8080,
    workers: Annotated[int, Option(min=1, help="Server processes.")] = 1,
    public_url: Annotated[
        str | None, Option(metavar="URL", help="Where tenants reach it, if behind a proxy.")
    ] = None,
    trusted_proxy: Annotated[
        list[str] | None,
        Option(
            metavar="ADDRESS", help="Believe its X-Forwarded headers. Or a network. Repeatable."
        ),
    ] = None,
    tls_certificate: Annotated[
        Path | None, Option(metavar="PEM", help="Serve HTTPS with this.", rich_help_panel="TLS")
    ] = None,
    tls_key: Annotated[
        Path | None,
        Option(metavar="PEM", help="Its private key, if in another file.", rich_help_panel="TLS"),
    ] = None,
    client_ca: Annotated[
        Path | None,
        Option(metavar="PEM", help="The CA of tenants' TLS certificates.", rich_help_panel="TLS"),
    ] = None,
    log_format: Annotated[
        LogFormat,
        Option(
            envvar="QUARTERMASTER_LOG_FORMAT",
            case_sensitive=False,
            help="Of standard error.",
            rich_help_panel="Logs",
        ),
    ] = LogFormat.TEXT,
    log_level: Annotated[
        LogLevel,
        Option(
            envvar="QUARTERMASTER_LOG_LEVEL",
            case_sensitive=False,
            help="Requests are logged at info.",
            rich_help_panel="Logs",
        ),
    ] = LogLevel.INFO,
    data: Data = None,
    database: Database = None,
) -> None:
    """Serve the site over SOAP, and do its background work."""
    from quartermaster.server.http.serve import serve as run_server
    from quartermaster.server.http.tls import Tls

    if not tls_certificate and (tls_key or client_ca):
        raise InvalidSite("--tls-key and --client-ca need --tls-certificate. Give it too.")
    tls = Tls(tls_certificate, tls_key or tls_certificate, client_ca) if tls_certificate else None
    url = database_url(data, database)
    run_server(
        url,
        host=host,
        port=port,
        workers=workers,
        public_url=public_url,
        tls=tls,
        trusted_proxies=trusted_proxy or (),
        json_logs=log_format is LogFormat.JSON,
        log_level=log_level,
    )
