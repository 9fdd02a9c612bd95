"""The certificate authorities that setup trusts: the runner's, and one of the proxy's own."""

import hashlib
import re
import ssl
import struct
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

import certifi
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

JAVA_PASSWORD = "changeit"
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")


def authorities(files: Iterable[str]) -> list[str]:
    """The system's and these files' certificates, as PEM. A key in the same file is left behind."""
    found = []
    for name in dict.fromkeys([ssl.get_default_verify_paths().cafile or certifi.where(), *files]):
        with suppress(OSError, ValueError):
            for pem in _CERTIFICATE.findall(Path(name).expanduser().read_text(errors="replace")):
                found.append(ssl.DER_cert_to_PEM_cert(ssl.PEM_cert_to_DER_cert(pem)).strip())
    return list(dict.fromkeys(found))


def java_store(certificates: Sequence[str]) -> bytes:
    """The same in the JKS format, since the JVM reads no PEM."""
    store = struct.pack("!III", 0xFEEDFEED, 2, len(certificates))
    for alias, der in enumerate(map(ssl.PEM_cert_to_DER_cert, certificates)):
        store += struct.pack("!IH6sQH5sI", 2, 6, b"%06d" % alias, 0, 5, b"X.509", len(der)) + der
    return store + hashlib.sha1(JAVA_PASSWORD.encode("utf-16-be") + b"Mighty Aphrodite" + store).digest()


def impersonate(hosts: Iterable[str]) -> tuple[str, ssl.SSLContext]:
    """A new authority's certificate, and a server's context that it vouches for as these hosts.

    Only one setup ever trusts the authority, and its key is dropped here.
    """
    signer, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    now = datetime.now(UTC)

    def certificate(name: str, owner: ec.EllipticCurvePrivateKey, *extensions: x509.ExtensionType) -> bytes:
        builder = x509.CertificateBuilder(
            issuer_name=x509.Name.from_rfc4514_string("CN=patchgate setup"),
            subject_name=x509.Name.from_rfc4514_string(f"CN={name}"),
            public_key=owner.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - timedelta(days=1),
            not_valid_after=now + timedelta(days=7),
        ).add_extension(x509.BasicConstraints(ca=owner is signer, path_length=None), critical=True)
        for extension in (
            x509.SubjectKeyIdentifier.from_public_key(owner.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()),
            *extensions,
        ):
            builder = builder.add_extension(extension, critical=False)
        return builder.sign(signer, hashes.SHA256()).public_bytes(Encoding.PEM)

    signs_certificates = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.NamedTemporaryFile() as file:
        file.write(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        file.write(certificate("mirror", key, x509.SubjectAlternativeName(map(_name, hosts))))
        file.flush()
        context.load_cert_chain(file.name)
    return certificate("patchgate setup", signer, signs_certificates).decode().strip(), context


def _name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(host))
    except ValueError:
        return x509.DNSName(host.encode("idna").decode())
