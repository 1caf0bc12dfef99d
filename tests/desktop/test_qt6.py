"""What QGIS 4 needs of the code, as far as QGIS 3 can show it."""

from enum import Enum

from qgis.PyQt.QtWidgets import QWidget
from support.qt_names import resolve, used_names

from yieldsat.ui.canvas import SeasonMap
from yieldsat.ui.farm.open_farm import OpenFarm


def is_unscoped(module, name):
    value = resolve(module, name)
    is_member = isinstance(value, Enum) or (isinstance(value, int) and type(value) is not int)
    return is_member and resolve(module, name.rpartition(".")[0]) is not type(value)


def test_every_enum_is_written_with_its_scope():
    assert is_unscoped("qgis.PyQt.QtCore", "Qt.AlignLeft")
    assert is_unscoped("qgis.core", "Qgis.Warning")
    names = [(module, name) for module, name in used_names() if "." in name]
    assert len(names) > 100
    assert [name for module, name in names if is_unscoped(module, name)] == []


def test_the_welcome_screen_of_qgis_4_makes_way_for_a_season(iface):
    class QgsWelcomeScreen(QWidget):
        """Qt knows it by the name that QGIS 4's has."""

    welcome = QgsWelcomeScreen(iface.mainWindow().centralWidget())
    welcome.show()
    season_map = SeasonMap(iface.mapCanvas(), OpenFarm())
    season_map._leave_welcome_page()
    season_map.remove()
    assert not welcome.isVisible()
    assert iface.mapCanvas().isVisible()
