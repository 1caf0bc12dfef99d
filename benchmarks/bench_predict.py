"""`auto` beside the paper's five-member 3D-LSTM in a plain patch-by-patch implementation.

Training is from a farm to a model, on 30 simulated seasons of 10 ha over three years; the plain
members stop early by the paper's rule. One is trained and counted five times. Prediction is from a
farm to a written raster, on fields of 50 ha and of 5 ha. The largest areas are copies of the same
seasons side by side, each predicted in a fresh process.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import yieldsat
from yieldsat.core.farm.store import Farm
from yieldsat.core.learning.model_file import load_model

from . import plain
from .farms import imagery_farm, repeated
from .harness import Figure, in_fresh_process, seconds

MEMBERS = 5


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        auto, network, output = (folder / n for n in ("auto.model", "network.model", "yield.tif"))
        past = imagery_farm(folder / "past", fields=10, field_ha=10)
        elapsed = seconds(lambda: yieldsat.train(past.folder, output=auto, device="cpu"), 2)
        other = MEMBERS * seconds(lambda: plain.train_plainly(plain.training_set_of(past)))
        yield Figure("training", elapsed, "s")
        yield Figure("training, against the plain ensemble", other / elapsed, at_least=10)

        yieldsat.train(past.folder, model="3d-lstm", epochs=1, output=network, device="cpu")
        model = load_model(network, "cpu")
        members = [plain.Plain.like(model.estimator.members[0])] * MEMBERS

        def compare(hectares: int, fields: int, target: float) -> Iterator[Figure]:
            now = {"years": (2024,), "seed": 1, "fields": fields, "field_ha": hectares}
            farm = imagery_farm(folder / f"{hectares} ha", **now)
            given = {"farm": farm.folder, "output": output, "device": "cpu"}
            elapsed = seconds(lambda: yieldsat.predict(auto, **given), 3)
            other = seconds(lambda: plain.predict_plainly(model, members, farm, output))
            area = sum(season.area_ha for season in farm.seasons())
            yield Figure(f"{hectares} ha fields", 100 * area / elapsed, "pixels/s")
            yield Figure(
                f"{hectares} ha fields, against the plain ensemble",
                other / elapsed,
                at_least=target,
            )

        yield from compare(5, 60, 2)
        yield from compare(50, 20, 20)

        runs = []
        for seasons in (200, 2000):
            farm = repeated(Farm.open(folder / "50 ha"), folder / f"{seasons}", seasons)
            given = {"model": auto, "farm": farm.folder, "output": output, "device": "cpu"}
            runs.append(in_fresh_process("predict", **given))
        (tenth, _), (whole, peak) = runs
        yield Figure("100,000 ha", whole, "s")
        yield Figure("100,000 ha, peak memory", peak, "GB", at_most=4)
        yield Figure("100,000 ha, against 10,000 ha", whole / tenth, at_most=12)
