"""The `serve` command, which starts the server."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from quartermaster.cli.access import database_url
from quartermaster.cli.options import Data, Database, Port, pem_option
from quartermaster.model.errors import InvalidSite

_pem = partial(pem_option, panel="TLS")
_log_flag = partial(Option, case_sensitive=False, rich_help_panel="Logs")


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
    tls_certificate: Annotated[Path | None, _pem("Serve HTTPS with this.")] = None,
    tls_key: Annotated[Path | None, _pem("Its private key, if in another file.")] = None,
    client_ca: Annotated[Path | None, _pem("The CA of tenants' TLS certificates.")] = None,
    log_format: Annotated[
        LogFormat, _log_flag(envvar="QUARTERMASTER_LOG_FORMAT", help="Of standard error.")
    ] = LogFormat.TEXT,
    log_level: Annotated[
        LogLevel, _log_flag(envvar="QUARTERMASTER_LOG_LEVEL", help="Requests are logged at info.")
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
    run_server(
        database_url(data, database),
        host=host,
        port=port,
        workers=workers,
        public_url=public_url,
        tls=tls,
        trusted_proxies=trusted_proxy or (),
        json_logs=log_format is LogFormat.JSON,
        log_level=log_level,
    )
