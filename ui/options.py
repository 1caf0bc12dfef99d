"""YieldSAT's page in QGIS's options."""

from qgis.gui import QgsCollapsibleGroupBoxBasic, QgsFileWidget, QgsOptionsPageWidget
from qgis.PyQt.QtWidgets import (
    QApplication,
    QComboBox,
    QFormLayout,
    QGroupBox,
    QHBoxLayout,
    QLineEdit,
    QMessageBox,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from ..bridge import settings
from ..bridge.diagnostics import backend_status, diagnostics
from ..bridge.errors import BackendError
from ..bridge.services import has_key, store_key
from ..bridge.settings import Option, option_for
from ..core.common.messages import LANGUAGE_NAMES
from ..core.common.services import ADDRESSES, CROP_TABLE, SETTINGS, Setting
from ..processing_provider.styles import restyle_project
from .setup import SetupDialog
from .widgets import arrange, plain_label, scroll_area, tooltip

# Stands for a stored key, so that opening the page needs no master password.
STORED = "•" * 12


class OptionsPage(QgsOptionsPageWidget):
    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setObjectName("YieldSatOptions")
        self.editors: dict[Option, QComboBox | QLineEdit] = {}
        self.keys: dict[Setting, QLineEdit] = {}
        self.status = plain_label(backend_status())
        self.set_up = QPushButton("Install or repair…")
        self.copy = QPushButton("Copy diagnostics")
        self.set_up.clicked.connect(self._show_setup)
        self.copy.clicked.connect(self._copy_diagnostics)
        settings.changes.applied.connect(self._refresh_status)

        content = QWidget()
        sections = QVBoxLayout(content)
        for section in (self._backend(), self._units_and_crops(), self._packs(), *self._sources()):
            sections.addWidget(section)
        sections.addStretch()
        arrange(QVBoxLayout(self), scroll_area(content))

    def apply(self) -> None:
        before = [option.value for option in self.editors]
        colours = settings.COLOURS.value
        for option, editor in self.editors.items():
            text = editor.currentData() if isinstance(editor, QComboBox) else editor.text()
            option.set(text.strip())
        for setting, editor in self.keys.items():
            if editor.text() != STORED:
                try:
                    store_key(setting, editor.text().replace("•", "").strip())
                except BackendError as error:
                    QMessageBox.warning(self, "YieldSAT", str(error))
        if colours != settings.COLOURS.value:
            restyle_project()
        if before != [option.value for option in self.editors]:
            settings.changes.applied.emit()

    def _backend(self) -> QGroupBox:
        box = QGroupBox("Backend")
        form = QFormLayout(box)
        form.addRow(self.status)
        buttons = arrange(QHBoxLayout(), self.set_up, self.copy)
        buttons.addStretch()
        form.addRow(buttons)
        tip = "Where models train and predict. auto takes NVIDIA, then Apple, then the processor."
        form.addRow("Device", self._editor(settings.DEVICE, tip))
        return box

    def _units_and_crops(self) -> QGroupBox:
        box = QGroupBox("Units, colours and crops")
        tip = "For the docks, prices and a client's first pack. Stored data stay in t/ha."
        form = QFormLayout(box)
        form.addRow("Yield unit", self._editor(settings.DISPLAY_UNIT, tip))
        tip = (
            "For the docks, yield layers and a client's first pack. purple-yellow can be read in "
            "grey and by a colour-blind reader; red-green cannot."
        )
        form.addRow("Yield colours", self._editor(settings.COLOURS, tip))
        option, chooser = option_for(CROP_TABLE), QgsFileWidget()
        chooser.setFilePath(option.value)
        chooser.setToolTip(tooltip(CROP_TABLE.help))
        self.editors[option] = chooser.lineEdit()
        form.addRow(CROP_TABLE.label, chooser)
        return box

    def _packs(self) -> QGroupBox:
        box = QGroupBox("Client packs")
        form = QFormLayout(box)
        form.addRow("Language", self._editor(settings.LANGUAGE, "Of a client's first pack."))
        form.addRow("Prepared by", self._editor(settings.AUTHOR, "Your name or firm."))
        chooser = QgsFileWidget()
        chooser.setFilter("Pictures (*.png *.jpg *.jpeg *.svg)")
        chooser.setFilePath(settings.LOGO.value)
        self.editors[settings.LOGO] = chooser.lineEdit()
        form.addRow("Logo", chooser)
        return box

    def _sources(self) -> list[QGroupBox]:
        sources, addresses = QGroupBox("Data sources"), QgsCollapsibleGroupBoxBasic("Addresses")
        common, rare = QFormLayout(sources), QFormLayout(addresses)
        for setting in (setting for setting in SETTINGS if setting is not CROP_TABLE):
            option = option_for(setting)
            editor = self._key(setting) if setting.secret else self._editor(option, setting.help)
            (rare if setting in ADDRESSES else common).addRow(setting.label, editor)
        addresses.setCollapsed(True)
        return [sources, addresses]

    def _editor(self, option: Option, tip: str) -> QWidget:
        if option.choices:
            editor = QComboBox()
            for choice in option.choices:
                editor.addItem(LANGUAGE_NAMES.get(choice, choice), choice)
            editor.setCurrentIndex(option.choices.index(option.value))
        else:
            editor = QLineEdit("" if option.value == option.default else option.value)
            editor.setPlaceholderText(option.default)
        editor.setToolTip(tooltip(tip))
        self.editors[option] = editor
        return editor

    def _key(self, setting: Setting) -> QWidget:
        self.keys[setting] = editor = QLineEdit(STORED if has_key(setting) else "")
        editor.setEchoMode(QLineEdit.EchoMode.Password)
        editor.setClearButtonEnabled(True)
        editor.setPlaceholderText("Kept encrypted in QGIS's authentication store")
        editor.setToolTip(tooltip(setting.help))
        return editor

    def _show_setup(self) -> None:
        # The options are modal, so only a child of theirs can be used.
        (self.findChild(SetupDialog) or SetupDialog(self)).bring_up()

    def _refresh_status(self) -> None:
        self.status.setText(backend_status())

    def _copy_diagnostics(self) -> None:
        QApplication.clipboard().setText(diagnostics())
        self.copy.setText("Copied")
