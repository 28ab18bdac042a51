"""The kernel's own certificate. Clients know it by its hash, so it needs no authority, name or renewal."""

import datetime
import hashlib
import ssl
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from gsv.base.home import write_private
from gsv.protocol.errors import Invalid

_LIFETIME = datetime.timedelta(days=36_500)


def context_and_pin(path: Path) -> tuple[ssl.SSLContext, str]:
    """`path` holds the key and the certificate, and is created if it is missing."""
    if not path.exists():
        write_private(path, _generate())
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(path)
        certificate = x509.load_pem_x509_certificate(path.read_bytes())
    except (ssl.SSLError, ValueError) as error:
        raise Invalid(f"{path} is not a key and a certificate: {error}. Remove it to get new ones.") from error
    return context, hashlib.sha256(certificate.public_bytes(serialization.Encoding.DER)).hexdigest()


def _generate() -> bytes:
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "gsv kernel")])
    builder = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), now, now + _LIFETIME)
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return secret + builder.sign(key, hashes.SHA256()).public_bytes(pem)
