from yieldsat.core.common.lockstep import batches, in_lockstep


def test_jobs_take_each_step_together_and_return_in_order():
    done = []

    def job(name, steps):
        for step in range(steps):
            done.append(f"{name}{step}")
            yield
        return name.upper()

    assert in_lockstep(job, [("a", 3), ("b", 0), ("c", 2)]) == ["A", "B", "C"]
    assert done == ["a0", "c0", "a1", "c1", "a2"]


def test_a_batch_stays_within_its_limit_and_a_large_item_is_alone():
    assert [*batches("abcdef", [20, 4, 6, 1, 20, 1], 10)] == [
        ["a"],
        ["b", "c"],
        ["d"],
        ["e"],
        ["f"],
    ]
    assert [*batches("", [], 10)] == []
