"""Reading and clicking the widgets of a Processing dialog."""

from qgis.gui import QgsProcessingParametersGenerator
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import (
    QComboBox,
    QListWidget,
    QToolButton,
)

from yieldsat.processing_provider.dialogs.visibility import advanced_group

LEFT = Qt.MouseButton.LeftButton


def advanced(window):
    return next(filter(None, map(advanced_group, window.mainWidget().wrappers.values())), None)


def change(window, **parameters):
    """As a user would, who can also choose no layer."""
    window.setParameters(parameters)
    for name in (name for name, value in parameters.items() if value is None):
        QTest.keyClick(widget(window, name).findChild(QComboBox), Qt.Key.Key_Home)


def widget(window, name):
    return window.mainWidget().wrappers[name].wrappedWidget()


def values(window):
    return window.createProcessingParameters(QgsProcessingParametersGenerator.Flag.SkipValidation)


def visible(window):
    return {name for name in window.mainWidget().wrappers if widget(window, name).isVisible()}


def pick(box, *names):
    """Opens the list, clicks on these names, and gives all that it offered."""
    QTest.mouseClick(box.findChild(QToolButton), LEFT)
    popup = box.findChild(QListWidget)
    assert popup.isVisible()
    offered = [popup.item(row).text() for row in range(popup.count())]
    for name in names:
        popup.scrollToItem(item := popup.item(offered.index(name)))
        corner = popup.visualItemRect(item).topLeft()
        corner.setX(10), corner.setY(corner.y() + 8)  # on the tick box, where there is one
        QTest.mouseClick(popup.viewport(), LEFT, pos=corner)
    QTest.keyClick(popup, Qt.Key.Key_Escape)
    return offered


def press_run(window, wait_until):
    outcomes = []
    window.algorithmFinished.connect(lambda succeeded, results: outcomes.append(results))
    QTest.mouseClick(window.runButton(), LEFT)
    wait_until(lambda: outcomes)
    assert outcomes[0], window.feedback.textLog()
    return outcomes[0]
