"""WS-Agreement's extension points: one that is not marked noncritical must be understood."""

from quartermaster.model.errors import InvalidOffer
from quartermaster.wire.elements import Element, local_name, tag_of
from quartermaster.wire.namespaces import abbreviate


def known_extensions(message: Element, *known: str) -> list[Element]:
    """Those of the `known` tags, critical or not. Any other critical one is refused."""
    own = tag_of(message).removesuffix(local_name(message))
    for element in message:
        if not tag_of(element).startswith(own) and element.tag not in known:
            raise InvalidOffer(
                f"The critical extension {abbreviate(tag_of(element))} is unknown here. "
                "Remove it, or put it in a NoncriticalExtension."
            )
    candidates = (*message, *message.iterfind(f"{own}NoncriticalExtension/*"))
    return [element for element in candidates if element.tag in known]
