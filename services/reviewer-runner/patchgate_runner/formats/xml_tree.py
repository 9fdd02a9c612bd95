"""Parses a report's XML, within limits that bound the parser's memory."""

import codecs
import re
from itertools import islice
from xml.etree.ElementTree import Element

from defusedxml.ElementTree import DefusedXMLParser

from patchgate_runner.formats import MAX_REPORT_BYTES, Unreadable

MAX_ELEMENTS = 200_000
MAX_ATTRIBUTES = 750_000
# The parser copies a namespace into every name that uses it.
MAX_NAMESPACE = 100
_CHUNK = 2**20
_LONG_NAMESPACE = re.compile(
    rb"""xmlns(?::[^\s=:]*+)?\s*+=\s*+(?:"[^"<]{%d}|'[^'<]{%d})""" % (MAX_NAMESPACE + 1, MAX_NAMESPACE + 1)
)
_ATTRIBUTE = re.compile(rb"""=\s*+["']""")
# Colour codes, and the characters that XML forbids, whether raw or as references.
_ESCAPE = r"(?:\x1b|&#0*27;|&#x0*1[bB];)"
_NOT_XML = re.compile(
    rf"{_ESCAPE}\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
    r"|&#0*(?:[0-8]|1[124-9]|2\d|3[01]);|&#x0*(?i:[0-8bcef]|1[0-9a-f]|d[89a-f][0-9a-f]{2}|fff[ef]);"
)


def parse(content: bytes) -> Element:
    """Returns the root. Raises Unreadable past a limit, and the parser's own errors."""
    if len(content) > MAX_REPORT_BYTES:
        raise Unreadable("is too large to read")
    cleaned = _cleaned(content)
    if (
        cleaned.count(b"<") - cleaned.count(b"</") > MAX_ELEMENTS
        or any(islice(_ATTRIBUTE.finditer(cleaned), MAX_ATTRIBUTES, None))
        or _LONG_NAMESPACE.search(cleaned)
    ):
        raise Unreadable("is too large to read")
    parser = DefusedXMLParser(encoding="utf-8", forbid_dtd=True)
    parser.feed(cleaned)
    del cleaned
    root: Element = parser.close()
    return root


def _cleaned(content: bytes) -> bytes:
    """Returns UTF-8 without what XML forbids. It works in chunks, since each removal costs an object."""
    chunks = (content[at : at + _CHUNK] for at in range(0, len(content), _CHUNK))
    parts, rest = [], ""
    for chunk in codecs.iterdecode(chunks, _encoding(content), "replace"):
        text = rest + chunk
        # A code or a reference at the end may go on in the next chunk.
        cut = max(text.rfind("&", -200), text.rfind("\x1b", -200))
        text, rest = (text, "") if cut < 0 else (text[:cut], text[cut:])
        parts.append(_NOT_XML.sub("", text).encode())
    return b"".join([*parts, _NOT_XML.sub("", rest).encode()]).lstrip()


def _encoding(content: bytes) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    declared = re.match(rb"<\?xml[^>]*encoding=[\"']((?i:iso-8859|windows)-\d+)", content[:200])
    return declared[1].decode() if declared else "utf-8-sig"
