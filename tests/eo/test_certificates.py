"""Which certificates a download trusts, over real TLS on loopback."""

import ssl
import sys
from contextlib import ExitStack

import pytest
import trustme
from support.services import Services
from support.services_farm import add_seasons, download

from yieldsat.core.eo.web import ServiceError


@pytest.fixture
def serve(monkeypatch, tmp_path):
    """Serve over HTTPS with a certificate for a host, and give its issuer's certificate file."""

    def start(host):
        authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(host).configure_cert(tls)
        # The server sends its root too, since Wine accepts any chain that lacks one.
        authority.configure_trust(tls)
        for variable, address in stack.enter_context(Services(tls=tls)).variables.items():
            # By name, since Wine refuses every certificate for an IP address.
            monkeypatch.setenv(variable, address.replace("127.0.0.1", "localhost"))
        authority.cert_pem.write_to_path(tmp_path / "issuer.pem")
        return str(tmp_path / "issuer.pem")

    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    with ExitStack() as stack:
        yield start


def test_an_unknown_issuer_is_refused_until_the_user_names_it(serve, farm, monkeypatch):
    issuer, [season] = serve("localhost"), add_seasons(farm)
    with pytest.raises(ServiceError, match=r"not trusted.*SSL_CERT_FILE"):
        download(season, "weather")
    monkeypatch.setenv("SSL_CERT_FILE", issuer)
    assert download(season, "weather")["complete"]


def test_a_changed_certificate_file_is_read_again(serve, farm, monkeypatch):
    for folder in (farm / "first", farm / "second"):
        monkeypatch.setenv("SSL_CERT_FILE", serve("localhost"))  # a new issuer, in the same file
        assert download(add_seasons(folder)[0], "weather")["complete"]


def test_a_certificate_for_another_host_is_refused(serve, farm, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", serve("other.invalid"))
    with pytest.raises(ServiceError, match="not trusted"):
        download(add_seasons(farm)[0], "weather")


@pytest.mark.skipif(sys.platform != "linux", reason="It would change the machine's own store")
def test_the_system_s_roots_are_found_where_python_has_none(serve, farm, monkeypatch):
    nowhere = ssl.get_default_verify_paths()._replace(cafile=None, capath=None)
    monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: nowhere)
    monkeypatch.setattr("truststore._openssl._CA_FILE_CANDIDATES", [serve("localhost")])
    assert download(add_seasons(farm)[0], "weather")["complete"]
