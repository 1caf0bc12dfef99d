"""Writing plain points as GeoParquet, without encoding their geometries one by one."""

import json
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import shapely

_WKB_POINT = np.dtype([("little_endian", "u1"), ("type", "<u4"), ("xy", "<f8", 2)])


def are_plain_points(frame: gpd.GeoDataFrame) -> bool:
    """Whether all rows are 2D points, and all columns are numbers, text or naive times."""
    if not isinstance(frame, gpd.GeoDataFrame) or frame.crs is None:
        return False
    dtypes = frame.dtypes.drop(frame.geometry.name)
    shapes = np.asarray(frame.geometry.array)
    return (
        len(frame) * len(dtypes) > 0
        and all(map(_is_plain, dtypes))
        and (shapely.get_type_id(shapes) == shapely.GeometryType.POINT).all()
        and (shapely.get_coordinate_dimension(shapes) == 2).all()
        and not shapely.is_empty(shapes).any()
    )


def write_plain_points(path: Path, frame: gpd.GeoDataFrame) -> None:
    name, records = frame.geometry.name, np.ones(len(frame), _WKB_POINT)
    records["xy"] = shapely.get_coordinates(np.asarray(frame.geometry.array))
    wkb = pa.Array.from_buffers(
        pa.binary(_WKB_POINT.itemsize), len(frame), [None, pa.py_buffer(records)]
    )
    columns = pd.DataFrame(frame, copy=False).drop(columns=name)
    table = pa.Table.from_pandas(columns, preserve_index=False)
    table = table.add_column(frame.columns.get_loc(name), name, wkb.cast(pa.binary()))
    column = {"encoding": "WKB", "geometry_types": ["Point"], "crs": frame.crs.to_json_dict()}
    geo = {"version": "1.0.0", "primary_column": name, "columns": {name: column}}
    metadata = table.schema.metadata | {b"geo": json.dumps(geo)}
    texts = list(columns.select_dtypes("string"))
    pyarrow.parquet.write_table(table.replace_schema_metadata(metadata), path, use_dictionary=texts)


def _is_plain(dtype: np.dtype) -> bool:
    naive_time = pd.api.types.is_datetime64_dtype(dtype)
    return naive_time or dtype.kind in "biuf" or isinstance(dtype, pd.StringDtype)
