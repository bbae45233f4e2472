"""Take a SOAP envelope out of an HTTP request's gzip and MTOM, and pack a reply as MTOM."""

import re
import zlib
from email.parser import BytesHeaderParser
from uuid import uuid4

from werkzeug import Request, Response
from werkzeug.exceptions import BadRequest

from quartermaster.model import limits
from quartermaster.model.errors import InvalidRequest

_SOAP12_TYPE, _MULTIPART, _XOP = "application/soap+xml", "multipart/related", "application/xop+xml"
_XML_TYPES = ("text/xml", _SOAP12_TYPE, "application/xml", "")
_GZIP = (["gzip"], ["x-gzip"])
_PART_HEADER_BYTES = 8192
# werkzeug would cut an unquoted boundary such as uuid:1 short.
_BOUNDARY = re.compile(r';\s*boundary=(?:"([^"]+)"|([^;"\s]+))', re.IGNORECASE)
_BLANK_LINE = re.compile(rb"\n\r?\n")
_ROOT_ID = "<envelope@quartermaster.invalid>"


class TooLarge(InvalidRequest):
    def __init__(self, what: str = "The request's body") -> None:
        super().__init__(
            f"{what} is past the limit of {limits.BODY_BYTES} bytes. "
            "Use fewer intervals or smaller PMFs."
        )


class NotXml(InvalidRequest):
    def __init__(self, media_type: str) -> None:
        super().__init__(
            f"The request's Content-Type is {media_type}. Send text/xml for SOAP 1.1, or "
            "application/soap+xml for SOAP 1.2."
        )


class UnknownEncoding(InvalidRequest):
    def __init__(self, encoding: str) -> None:
        super().__init__(
            f"The request's Content-Encoding is {encoding[:80]}. Send the body as it is, or "
            "packed once with gzip."
        )


def receive(request: Request) -> bytes:
    """Return the body as it was sent."""
    if (request.content_length or 0) > limits.BODY_BYTES:
        raise TooLarge
    # werkzeug cuts a chunked body off at the cap without a word, so allow one byte more.
    request.max_content_length = limits.BODY_BYTES + 1
    try:
        body = request.get_data(cache=False)
    except BadRequest:
        raise InvalidRequest("The request's body ended early. Send it again.") from None
    if len(body) > limits.BODY_BYTES:
        raise TooLarge
    return body


def unpack(request: Request, body: bytes) -> bytes:
    """Return the XML document in the body."""
    if request.mimetype not in (*_XML_TYPES, _MULTIPART):
        raise NotXml(request.mimetype)
    encoding = request.headers.get("Content-Encoding", "")
    codings = [name for name in encoding.lower().replace(",", " ").split() if name != "identity"]
    if codings in _GZIP:
        body = _gunzip(body)
    elif codings:
        raise UnknownEncoding(encoding)
    elif body.startswith(b"\x1f\x8b"):
        raise InvalidRequest("The request's body is gzip. Add the header Content-Encoding: gzip.")
    return _only_part(request, body) if request.mimetype == _MULTIPART else body


def announces_soap12(request: Request) -> bool:
    """Whether the media type, or that of an MTOM request's envelope, is SOAP 1.2's."""
    return _SOAP12_TYPE in (request.content_type or "").lower()


def reply_to(request: Request, envelope: bytes, status: int, content_type: str) -> Response:
    """Return the HTTP reply, as MTOM if the request was."""
    if request.mimetype != _MULTIPART or _XOP not in request.content_type.lower():
        return Response(envelope, status, content_type=content_type)
    media_type, boundary = content_type.partition(";")[0], f"uuid:{uuid4()}"
    # WCF refuses a root part without a charset.
    head = (
        f"--{boundary}\r\nContent-ID: {_ROOT_ID}\r\nContent-Transfer-Encoding: binary\r\n"
        f'Content-Type: {_XOP}; charset=utf-8; type="{media_type}"\r\n\r\n'
    )
    return Response(
        head.encode() + envelope + f"\r\n--{boundary}--\r\n".encode(),
        status,
        {"MIME-Version": "1.0"},
        content_type=f'{_MULTIPART}; type="{_XOP}"; boundary="{boundary}"; '
        f'start="{_ROOT_ID}"; start-info="{media_type}"',
    )


def _gunzip(packed: bytes) -> bytes:
    """Unpack no more than the limit, however much the stream holds."""
    stream = zlib.decompressobj(16 + zlib.MAX_WBITS)
    try:
        body = stream.decompress(packed, limits.BODY_BYTES + 1)
    except zlib.error:
        raise InvalidRequest(
            "The request's Content-Encoding is gzip, but its body is not, or is damaged. "
            "Pack it again, or remove the header."
        ) from None
    if len(body) > limits.BODY_BYTES:
        raise TooLarge("Unpacked, the request's body")
    # One member only: its last bytes give the size by which the request was queued.
    if not stream.eof or stream.unused_data:
        raise InvalidRequest(
            "The request's gzip stream ends early, or more follows it. Send one whole stream."
        )
    return body


def _only_part(request: Request, body: bytes) -> bytes:
    """Cut the part out by hand: `email` would take seconds over a stranger's many short lines."""
    named = _BOUNDARY.search(request.content_type)
    boundary = (named[1] or named[2]) if named else ""
    pieces = (b"\n" + body).split(b"\n--" + boundary.encode(errors="replace"), 2)
    if not boundary or len(pieces) < 3:
        raise _malformed("it does not open and close with the boundary that Content-Type names")
    _, part, rest = pieces
    if not rest.startswith(b"--"):
        raise InvalidRequest(
            "The request has attachments, which no operation takes. Send the envelope alone, "
            "with binary values in it as base64: turn MTOM off, or raise its threshold."
        )
    if not (gap := _BLANK_LINE.search(part, 0, _PART_HEADER_BYTES)):
        raise _malformed("no empty line follows its part's headers")
    headers = BytesHeaderParser().parsebytes(part[: gap.start()].lstrip())
    if "Content-Type" in headers and headers.get_content_type() not in (_XOP, *_XML_TYPES):
        raise NotXml(f"{_MULTIPART} around {headers.get_content_type()}")
    transfer = str(headers.get("Content-Transfer-Encoding", "binary")).strip().lower()
    if transfer not in ("binary", "8bit", "7bit"):
        raise _malformed(f"its Content-Transfer-Encoding is {transfer[:80]}, not binary")
    return part[gap.end() :].removesuffix(b"\r")


def _malformed(reason: str) -> InvalidRequest:
    return InvalidRequest(
        f"The multipart request cannot be read: {reason}. Correct it, or turn MTOM off."
    )
