"""The pixels that the user has clicked or pinned."""

from qgis.core import QgsPointXY
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ...core.farm.season import Season
from ..background import BackgroundReader
from ..farm.coordinates import centre_of, pixel_at, seasons_at
from ..farm.listing import render_key
from ..farm.open_farm import OpenFarm
from .charts import PROBE_COLOURS
from .data import Probe, read_probe


class PixelPicker(QObject):
    """Pins are places, so they follow the dock from one year of a field to the next."""

    changed = pyqtSignal()
    failed = pyqtSignal(str)

    def __init__(self, farm: OpenFarm, parent: QObject) -> None:
        super().__init__(parent)
        self.probes: list[Probe] = []
        self.places: dict[str, QgsPointXY] = {}
        self.loose: str | None = None  # the one that the next click moves
        self._farm = farm
        self._read: list[tuple[object, Probe]] = []
        self._reader = BackgroundReader(self, self.failed.emit)

    def pick(self, place: QgsPointXY, *, pin: bool) -> None:
        """Look at a lon/lat position, and go to its field if that is another one."""
        season = self._season_at(place)
        if season is None:
            self.failed.emit("There is no field of this farm here.")
            return
        if pin:
            self.loose = None
        name = self.loose or next((name for name in PROBE_COLOURS if name not in self.places), None)
        if name is None:
            self.failed.emit(f"{len(PROBE_COLOURS)} pixels are pinned already. Clear them first.")
            return
        self.places[name], self.loose = place, None if pin else name
        self._farm.choose(season.id)
        self.read()

    def pin(self) -> None:
        self.loose = None
        self.changed.emit()

    def clear(self) -> None:
        self.places, self.loose = {}, None
        self.read()

    def read(self) -> None:
        """Bring `probes` up to date with the places, the chosen season and its files."""
        wanted, current = [], self._farm.season
        for name, place in sorted(self.places.items()):
            season = self._season_at(place)
            if not (current and season and season.year == current.year):
                continue
            if pixel := pixel_at(season.grid, place):
                arguments = name, centre_of(season.grid, pixel), season, pixel
                wanted.append(((name, pixel, render_key(season)), arguments))
        known = self._read

        def read_new() -> list[tuple[object, Probe]]:
            return [
                next((pair for pair in known if pair[0] == key), None)
                or (key, read_probe(*arguments))
                for key, arguments in wanted
            ]

        self._reader.request(read_new, self._take)

    def _take(self, read: list[tuple[object, Probe]]) -> None:
        self._read, self.probes = read, [probe for _, probe in read]
        self.changed.emit()

    def _season_at(self, place: QgsPointXY) -> Season | None:
        """The chosen season if it lies there, or else the one closest to it in time."""
        current = self._farm.season
        if current and seasons_at([current], place):
            return current
        found = seasons_at((entry.season for entry in self._farm.entries.values()), place)
        year = current.year if current else 9999
        return min(found, key=lambda season: (abs(season.year - year), -season.year), default=None)
