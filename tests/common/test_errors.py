import pickle

from yieldsat.core.common.errors import InputError


def test_an_error_keeps_its_data_on_the_way_from_another_process():
    sent = InputError("Set `crs`.", needs=("crs",), file="north.csv")
    received = pickle.loads(pickle.dumps(sent))
    assert (received.needs, str(received)) == (("crs",), "north.csv: Set `crs`.")
