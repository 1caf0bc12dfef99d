"""Archives and closed formats, and the limits on them."""

import http.server
import io
import json
import threading
import zipfile

import pytest
import xlsxwriter
from support import logs
from support.sharing import obey_max_path

from yieldsat.core.common.errors import InputError
from yieldsat.core.harvest.reading import find_logs, raw_log


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


@pytest.fixture
def text(truth):
    return logs.plain(truth).to_csv(index=False)


def test_a_shapefile_in_a_zip_in_a_zip(truth, tmp_path, imported, matches):
    logs.save(tmp_path / "log.shp", logs.layer(truth, {"wet_yield": truth.wet}))
    parts = {f"doc\\{file.name.upper()}": file.read_bytes() for file in tmp_path.glob("log.*")}
    inner = zipped(parts | {"__MACOSX/._log.shp": "x", "readme.txt": "Exported in July."})
    (path := tmp_path / "outer.zip").write_bytes(zipped({"2023/inner.zip": inner}))
    matches(imported(path).points, truth)


def test_members_stay_in_the_unpacking_folder(text, truth, tmp_path, imported, matches):
    outside = tmp_path / "outside.csv"
    for name in (str(outside), "../" * 20 + str(outside)):
        (path := tmp_path / "log.zip").write_bytes(zipped({name: text}))
        matches(imported(path).points, truth)
        assert not outside.exists()


def test_limits_of_an_archive(text, tmp_path, imported):
    (path := tmp_path / "log.zip").write_bytes(zipped({"log.csv": bytes(51_000_000)}))
    with pytest.raises(InputError, match="beyond the limits for an archive"):
        imported(path)
    content = zipped({"log.csv": text})
    for _ in range(3):
        content = zipped({"inner.zip": content})
    path.write_bytes(content)
    with pytest.raises(InputError, match="nested more than 3 deep"):
        imported(path)


def test_paths_too_long_for_windows_are_not_called_damage(text, tmp_path, imported, monkeypatch):
    (path := tmp_path / "log.zip").write_bytes(zipped({"export/" * 40 + "log.csv": text}))
    obey_max_path(monkeypatch)
    with pytest.raises(InputError, match="too long for Windows"):
        imported(path)


def test_limit_of_points(tasks, truth, tmp_path, imported, monkeypatch):
    monkeypatch.setattr(raw_log, "MAX_POINTS", 100)
    layer = logs.layer(truth, {"wet_yield": truth.wet})
    paths = [logs.save(tmp_path / f"log{suffix}", layer) for suffix in (".gpkg", ".parquet")]
    for path in [tasks, *paths, logs.save(tmp_path / "log.csv", logs.plain(truth))]:
        with pytest.raises(InputError, match="limit of 100 points"):
            imported(path)


def test_a_stray_cell_does_not_allocate_the_whole_sheet(tmp_path, imported):
    with xlsxwriter.Workbook(path := tmp_path / "log.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["lon", "lat", "yield"])
        sheet.write(1_048_575, 16_383, "x")
    with pytest.raises(InputError, match="limit"):
        imported(path)


def test_a_layer_cannot_lead_to_other_files(text, tmp_path, imported):
    (other := tmp_path / "other.csv").write_text(text, "utf-8")
    for suffix in (".gpkg", ".geojson"):
        (path := tmp_path / f"log{suffix}").write_text(
            f"<OGRVRTDataSource><OGRVRTLayer name='other'><SrcDataSource>{other}</SrcDataSource>"
            "</OGRVRTLayer></OGRVRTDataSource>"
        )
        with pytest.raises(InputError, match="It is not a"):
            imported(path)


def test_a_linked_crs_is_not_fetched(truth, tmp_path, imported):
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler) as server:
        visits = []
        server.verify_request = lambda *request: visits.append(request)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        link = {"type": "link", "properties": {"href": f"http://127.0.0.1:{server.server_port}/"}}
        content = logs.layer(truth, {"wet_yield": truth.wet}).to_geo_dict() | {"crs": link}
        (path := tmp_path / "log.geojson").write_text(json.dumps(content))
        with pytest.raises(InputError, match="CRS is a link"):
            imported(path)
        server.shutdown()
    assert not visits


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("a.jdl", "Operations Center"),
        ("a.agdata", "SMS"),
        ("a.cn1", "shapefile"),
        ("a.7z", "Unpack"),
    ],
)
def test_closed_formats_say_what_to_export(name, remedy, tmp_path, imported):
    (tmp_path / name).write_bytes(b"\0\1")
    with pytest.raises(InputError, match=remedy):
        imported(tmp_path / name)


def test_a_stick_gives_one_path_for_each_log(tasks, truth):
    stick = tasks.parents[1]
    shapefile = logs.save(stick / "log.shp", logs.layer(truth, {"wet_yield": truth.wet}))
    for name in ("log-Deere-Metadata.json", "~$open.xlsx", "photo.jpg", "JD-Data/log/a.jdl"):
        (stick / name).parent.mkdir(parents=True, exist_ok=True)
        (stick / name).write_text("{}")
    assert set(find_logs([stick])) == {tasks, shapefile, stick / "JD-Data"}
