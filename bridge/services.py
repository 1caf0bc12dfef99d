"""The data services' settings, keys and proxy, as environment variables for a worker."""

from urllib.parse import quote, urlsplit

from qgis.core import QgsApplication, QgsNetworkAccessManager
from qgis.PyQt.QtNetwork import QNetworkProxy

from ..core.common.services import CROP_TABLE, SETTINGS, Setting
from ..core.tools.declaration import Tool
from .errors import BackendError
from .settings import option_for


def variables_for(tool: Tool) -> dict[str, str]:
    """Call on the main thread: reading a key may ask for the master password."""
    names = {parameter.name for parameter in tool.parameters}
    downloads = tool.group == "Imagery" or "catalogue" in names
    variables = proxy_variables() if downloads else {}
    for setting in SETTINGS if downloads else [CROP_TABLE]:
        value = read_key(setting) if setting.secret else option_for(setting).value
        if value != setting.default:
            variables[setting.variable] = value
    return variables


def has_key(setting: Setting) -> bool:
    return QgsApplication.authManager().existsAuthSetting(setting.variable)


def read_key(setting: Setting) -> str:
    if not has_key(setting):
        return ""
    if key := QgsApplication.authManager().authSetting(setting.variable, "", True):
        return str(key)
    raise BackendError(
        f"The {setting.label} is locked in QGIS's authentication store. Give the master "
        "password; on a server, name a file that holds it in QGIS_AUTH_PASSWORD_FILE."
    )


def store_key(setting: Setting, key: str) -> None:
    """Encrypt a key into QGIS's authentication store. An empty key removes the stored one."""
    manager = QgsApplication.authManager()
    if not key:
        manager.removeAuthSetting(setting.variable)
    elif not manager.storeAuthSetting(setting.variable, key, True):
        raise BackendError(f"The {setting.label} was not saved: it needs QGIS's master password.")


def proxy_variables() -> dict[str, str]:
    """The proxy of QGIS's network options. Without one, children follow the system's."""
    manager = QgsNetworkAccessManager.instance()
    proxy = manager.fallbackProxy()
    if not proxy.hostName():
        return {}
    scheme = "socks5" if proxy.type() == QNetworkProxy.ProxyType.Socks5Proxy else "http"
    login = f"{quote(proxy.user(), '')}:{quote(proxy.password(), '')}@" if proxy.user() else ""
    address = f"{scheme}://{login}{proxy.hostName()}:{proxy.port()}"
    direct = (urlsplit(url).hostname or url for url in manager.noProxyList() if url.strip())
    variables = {
        "HTTP_PROXY": address,
        "HTTPS_PROXY": address,
        "NO_PROXY": ",".join(["localhost", "127.0.0.1", *direct]),
    }
    # Where both spellings are set, libraries differ in which they obey.
    return variables | {name.lower(): value for name, value in variables.items()}
