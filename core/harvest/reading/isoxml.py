"""ISO 11783-10 task data: TASKDATA.XML and the time logs beside it."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

from ...common.errors import InputError, InputWarning
from ...gis.task_data import TaskData
from ...tables.values import is_placeholder
from .overrides import Overrides
from .raw_log import MissingLog, NotALog, RawLog, check_size, positive_median
from .timelog import TimeLog, decode
from .vocabulary import Column, VendorLayout

MAX_BINARY_BYTES = 1_000_000_000

_REASON = "the ISOBUS data dictionary"
# By data dictionary identifier (DDI).
_QUANTITIES = {
    84: Column("DDI 84", "wet_yield", "mg/m²", _REASON),
    83: Column("DDI 83", "wet_yield", "ml/m²", _REASON),
    181: Column("DDI 181", "dry_yield", "mg/m²", _REASON),
    87: Column("DDI 87", "flow", "mg/s", _REASON),
    99: Column("DDI 99", "moisture", None, _REASON),
    67: Column("DDI 67", "swath", "mm", _REASON),
    397: Column("DDI 397", "speed", "mm/s", _REASON),
    141: Column("DDI 141", "header_on", None, _REASON),
}
_HARVEST = {84, 83, 181, 87}
_WIDTH, _MAXIMUM_WIDTH, _MOISTURE, _DRY_BASIS = 67, 70, 99, 184
_SECTION = "4"  # a type of device element
_PARTS_PER_MILLION = (_MOISTURE, _DRY_BASIS)
_RECORD = [Column(name, name, reason="the time log") for name in ("x", "y", "time", "machine")]
_FIXED_WIDTH = "fixed width"
# The crop codes of Case IH and New Holland, as AgGateway's ADAPT plugin reads them.
_CNH_CROP = "P094_Crop_Type"
_CNH_CROPS = {
    "0": "soybean", "1": "corn", "2": "wheat", "3": "oats", "4": "winter rye", "5": "winter barley",
    "6": "sorghum", "8": "dry beans", "9": "corn", "10": "canola", "11": "rice", "12": "sunflower",
    "14": "corn", "17": "winter barley", "18": "spring barley", "26": "flax", "31": "lentils",
    "39": "chickpeas", "40": "peas", "41": "rapeseed", "44": "spring rye", "46": "triticale",
    "47": "durum", "48": "spring wheat", "49": "winter wheat",
}  # fmt: skip
_ELEVATION = Column("up", "elevation", "mm", "the time log")


def open_tasks(path: Path, overrides: Overrides) -> Iterator[tuple[str, Callable[[], RawLog]]]:
    """The name of each task that has time logs, and a function that reads it."""
    task_set = _TaskSet(path)
    tasks = [task for task in task_set.root.iter("TSK") if task.find("TLG") is not None]
    if not tasks:
        raise NotALog("Its tasks have no time logs. Export them from the terminal once done.")
    for task in tasks:
        yield task.get("A", ""), partial(task_set.read, task, overrides)


class _TaskSet(TaskData):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.varieties = {kind.get("A", ""): kind.get("B") for kind in self.root.iter("CVT")}
        self.devices = {
            part.get("A"): (device, part)
            for device in self.root.iter("DVC")
            for part in device.iter("DET")
        }

    def read(self, task: Element, overrides: Overrides) -> RawLog:
        warnings: list[InputWarning] = []
        tables, count, missing, siblings = [], 0, [], []
        for name in dict.fromkeys(element.get("A", "") for element in task.findall("TLG")):
            try:
                table = self._read_log(name, warnings)
            except MissingLog as error:
                missing.append(error)
                warnings.append(InputWarning(f"{error} That part of the harvest is left out."))
                continue
            if table is None:
                siblings.append(name)
            else:
                tables.append(table)
                check_size(count := count + len(table))
        if not count:
            raise missing[0] if missing else NotALog("It logs no yield or grain flow.")
        table = pd.concat(tables, ignore_index=True)
        for name in siblings:
            with suppress(InputError):
                self._complete(table, name)
        if _FIXED_WIDTH in table:
            _fill(table, _WIDTH, table.pop(_FIXED_WIDTH))
        known = (*_RECORD, _ELEVATION, *_QUANTITIES.values())
        columns = [column for column in known if column.name in table]
        basis = table.get(f"DDI {_DRY_BASIS}")
        layout = VendorLayout("ISOXML", dry_basis=None if basis is None else float(basis.median()))
        raw = RawLog.with_header(list(table), overrides, (layout, columns))
        raw.table, raw.metadata = table, self._describe(task)
        raw.warnings += warnings
        return raw

    def _read_log(self, name: str, warnings: list[InputWarning]) -> pd.DataFrame | None:
        template = self.parse(self._log_file(f"{name}.xml"))
        entries = template.findall("DLV")[:256]
        ddis = {index: _ddi(entry.get("A")) for index, entry in enumerate(entries)}
        wanted = {index: ddi for index, ddi in ddis.items() if ddi in (*_QUANTITIES, _DRY_BASIS)}
        harvesting = [index for index, ddi in wanted.items() if ddi in _HARVEST]
        if not harvesting:
            return None
        log, values_by_ddi = self._decode(name, template, wanted)
        if log.truncated:
            warnings.append(InputWarning(f"{name}.bin ends within a record, which is left out."))
        columns: dict[str, object] = {"x": log.lon, "y": log.lat, "time": log.time}
        columns[_ELEVATION.name] = log.up
        columns |= {f"DDI {ddi}": values for ddi, values in values_by_ddi.items()}
        widths = [index for index in log.values if wanted[index] == _WIDTH]
        if widths and all(self._is_section(entries[index]) for index in widths):
            columns[f"DDI {_WIDTH}"] = np.nansum([log.values[index] for index in widths], axis=0)
        if known := self.devices.get(entries[harvesting[0]].get("C")):
            device = known[0]
            columns["machine"] = " ".join(filter(None, map(device.get, "BE"))) or device.get("A")
            if width := _fixed_width(device):
                columns[_FIXED_WIDTH] = width
        return pd.DataFrame(columns) if len(log.time) else None

    def _complete(self, table: pd.DataFrame, name: str) -> None:
        """A log holds 255 quantities. The rest lie in a sibling with the same times and places."""
        template = self.parse(self._log_file(f"{name}.xml"))
        wanted = {
            index: ddi
            for index, entry in enumerate(template.findall("DLV")[:256])
            if (ddi := _ddi(entry.get("A"))) in (_WIDTH, _MOISTURE, _DRY_BASIS)
            and not self._is_section(entry)
        }
        if not wanted:
            return
        log, values_by_ddi = self._decode(name, template, wanted)
        key = ["x", "y", "time"]
        sibling = pd.DataFrame({"x": log.lon, "y": log.lat, "time": log.time} | values_by_ddi)
        matched = table[key].merge(sibling.drop_duplicates(key), how="left")
        for ddi in values_by_ddi:
            _fill(table, ddi, matched[ddi])

    def _decode(
        self, name: str, template: Element, wanted: dict[int, int]
    ) -> tuple[TimeLog, dict[int, np.ndarray]]:
        """`wanted` has the DDIs by their index in the template."""
        binary, entries = self._log_file(f"{name}.bin"), template.findall("DLV")
        if binary.stat().st_size > MAX_BINARY_BYTES:
            raise InputError(f"{binary.name} is above the limit of {MAX_BINARY_BYTES:,} bytes.")
        # Sections repeat the quantities of the whole machine, whose element has the lowest number.
        indices = sorted(wanted, key=lambda index: self._number(entries[index]))[:32]
        log = decode(template, binary.read_bytes(), indices)
        values_by_ddi: dict[int, np.ndarray] = {}
        for index in indices:
            ddi, values = wanted[index], log.values[index]
            if np.isfinite(positive_median(values)) or (ddi == _DRY_BASIS and (values == 0).any()):
                values_by_ddi.setdefault(ddi, values / (1e4 if ddi in _PARTS_PER_MILLION else 1))
        return log, values_by_ddi

    def _number(self, entry: Element) -> int:
        known = self.devices.get(entry.get("C"))
        number = known[1].get("E", "") if known else ""
        return int(number) if number.isdecimal() and len(number) < 6 else 0

    def _is_section(self, entry: Element) -> bool:
        known = self.devices.get(entry.get("C"))
        return known is not None and known[1].get("C") == _SECTION

    def _describe(self, task: Element) -> dict[str, str]:
        field, allocation = task.get("E"), task.find("PAN")
        product_id = None if allocation is None else allocation.get("A")
        product = self.attribute("PDT", product_id, "B")
        code = task.get(_CNH_CROP) or self.attribute("PDT", product_id, _CNH_CROP)
        stated = {
            "title": task.get("B"),
            "field": self.attribute("PFD", field, "C") or task.get("B"),
            "region": self.client(task.get("C"), task.get("D")),
            "crop": _CNH_CROPS.get(code or "")
            or self.attribute("CTP", self.attribute("PFD", field, "G"), "B")
            or product,
            "variety": self.varieties.get(self.attribute("PFD", field, "H") or ""),
            "product": product,
        }
        return {role: name for role, name in stated.items() if name and not is_placeholder(name)}

    def _log_file(self, name: str) -> Path:
        try:
            return self.file(name)
        except InputError as error:
            raise MissingLog(error.message) from error


def _fill(table: pd.DataFrame, ddi: int, values: pd.Series) -> None:
    if values.notna().any():
        table[f"DDI {ddi}"] = table.get(f"DDI {ddi}", values).fillna(values)


def _fixed_width(device: Element) -> float:
    """The working width of a device that states it once, as a property; else 0."""
    stated = {
        element.get("A"): float(element.get("C", ""))
        for element in device.iter("DPT")
        if _ddi(element.get("B")) in (_WIDTH, _MAXIMUM_WIDTH) and element.get("C", "").isdecimal()
    }
    whole = sections = 0.0
    for part in device.iter("DET"):
        width = max((stated.get(element.get("A"), 0) for element in part.iter("DOR")), default=0)
        if part.get("C") == _SECTION:
            sections += width
        else:
            whole = max(whole, width)
    return whole or sections


def _ddi(hexadecimal: str | None) -> int:
    try:
        return int(hexadecimal or "", 16)
    except ValueError:
        return -1
