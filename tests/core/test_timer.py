from netkit.core.timer import Timer


def test_lateness_does_not_add_up():
    timer = Timer(1.0)
    assert [timer.fires(now) for now in (10, 10.9, 11.4, 11.9, 12.0)] == [1, 0, 1, 0, 1]


def test_missed_periods_are_skipped():
    timer = Timer(1.0)
    assert [timer.fires(now) for now in (0, 50, 50, 50.9, 51)] == [1, 1, 0, 0, 1]
