"""Connections to a service, direct or through the proxy that the environment names."""

import os
import ssl
import urllib.request
from functools import lru_cache
from pathlib import Path

import aiohttp
import aiohttp_socks
import truststore
from yarl import URL

_SOCKS_FAULTS = (
    aiohttp_socks.ProxyError,
    aiohttp_socks.ProxyConnectionError,
    aiohttp_socks.ProxyTimeoutError,
)
FAULTS = (aiohttp.ClientError, OSError, EOFError, ValueError, *_SOCKS_FAULTS)


def open_session(origin: URL) -> aiohttp.ClientSession:
    """A session for one host, since aiohttp would look up the proxy again for each request."""
    proxy = _proxy_for(origin)
    if proxy and proxy.scheme.startswith("socks"):
        address, proxy = str(proxy.with_scheme(proxy.scheme.rstrip("ha"))), None
        connector: aiohttp.TCPConnector = aiohttp_socks.ProxyConnector.from_url(
            address, limit=0, ssl=_tls_context()
        )
    else:
        connector = aiohttp.TCPConnector(limit=0, ssl=_tls_context())
    return aiohttp.ClientSession(
        connector=connector,
        proxy=proxy,
        headers={"User-Agent": "YieldSAT"},
        read_bufsize=2**21,
    )


def describe_fault(fault: Exception, seconds: float) -> str:
    """Describe one of `FAULTS`. aiohttp's messages are not used: they may quote an API key."""
    match fault:
        case TimeoutError():
            return f"was silent for {seconds:.3g} s"
        case ssl.SSLCertVerificationError():
            return (
                "has a certificate that is not trusted. If a proxy inspects HTTPS, name its "
                "certificate file in the environment variable SSL_CERT_FILE"
            )
        case ValueError() | aiohttp.NonHttpUrlClientError():
            return "cannot be reached: its address or the proxy's is not a web address"
        case aiohttp.ClientHttpProxyError():
            return f"cannot be reached: the proxy answered {fault.status}"
        case aiohttp.ClientConnectorError():
            return f"cannot be reached at {fault.host}: {fault.strerror or fault.os_error}"
    if isinstance(fault, _SOCKS_FAULTS):
        return f"cannot be reached through the proxy: {fault}"
    return f"broke off its answer ({type(fault).__name__})"


def _tls_context() -> ssl.SSLContext:
    """Trust the certificates that the user names, or else those that the system trusts.

    Python alone may find no root certificates. truststore asks the system, but ignores these two
    variables on Windows and macOS.
    """
    named = [os.environ.get(name, "") for name in ("SSL_CERT_FILE", "SSL_CERT_DIR")]
    if any(named):
        changed = (Path(path).stat().st_mtime_ns for path in filter(os.path.exists, named))
        return _named_context(*named, *changed)
    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


@lru_cache(maxsize=1)
def _named_context(*_version: object) -> ssl.SSLContext:
    """Reading a file of all root certificates takes longer than a small request."""
    return ssl.create_default_context()


def _proxy_for(origin: URL) -> URL | None:
    proxy = urllib.request.getproxies().get(origin.scheme)
    if not proxy or urllib.request.proxy_bypass(f"{origin.host}:{origin.port}"):
        return None
    return URL(proxy if "://" in proxy else f"http://{proxy}")
