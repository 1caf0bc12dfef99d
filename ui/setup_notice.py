"""The offer to set up the backend, shown at start while there is none."""

from collections.abc import Callable

from qgis.core import Qgis
from qgis.gui import QgisInterface
from qgis.PyQt import sip
from qgis.PyQt.QtWidgets import QPushButton

from ..bridge import backend, cleanup, settings


def offer_setup(iface: QgisInterface, show_setup: Callable[[], None]) -> Callable[[], None]:
    """Returns what takes the offer away again."""
    if backend.is_ready():
        cleanup.tidy_in_background()  # Another profile may have set it up.
        return lambda: None
    bar = iface.messageBar()
    notice = bar.createMessage("YieldSAT", "The tools need their backend, which takes one click.")

    def withdraw() -> None:
        if not sip.isdeleted(notice):
            bar.popWidget(notice)

    def withdraw_if_ready() -> None:
        if backend.is_ready():
            withdraw()

    def undo() -> None:
        settings.changes.applied.disconnect(withdraw_if_ready)
        withdraw()

    settings.changes.applied.connect(withdraw_if_ready)
    button = QPushButton("Set up backend…")
    button.clicked.connect(lambda: show_setup())
    button.clicked.connect(withdraw)
    notice.layout().addWidget(button)
    bar.pushWidget(notice, Qgis.MessageLevel.Info, 0)
    return undo
