import zipfile

import pytest
from support.disk import files_limited_to

from yieldsat.core.common.errors import OutputError
from yieldsat.core.harvest.reading.archives import Allowance, unpack


def test_a_full_disk_is_not_blamed_on_the_archive(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "logs.zip", "w") as archive:
        archive.writestr("north.csv", bytes(100_000))
    with files_limited_to(1000), pytest.raises(OutputError, match=r"Cannot write .*logs\.zip"):
        unpack(path, tmp_path / "unpacked", Allowance.of(path), depth=0)
