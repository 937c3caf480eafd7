import pytest

from netkit.core.node import NEVER
from netkit.core.steps import NOW, Task, Wait, together
from netkit.errors import NegativeAnswerError


def run(steps):
    """The task, after a clock that jumps to each deadline has run it out."""
    task, now = Task(steps), 0.0
    for _ in range(100):
        now = now if task.is_done else task.advance(now)
    assert task.is_done
    return task


def test_steps_are_resumed_with_the_time():
    def steps():
        return [(yield NOW), (yield Wait(2)), (yield Wait(5, lambda: True))]

    assert run(steps()).result() == [0, 2, 2]


def test_an_error_is_kept_for_whoever_asks_for_the_result():
    def steps():
        yield NOW
        raise NegativeAnswerError("no")

    with pytest.raises(NegativeAnswerError, match="no"):
        run(steps()).result()


def test_cancelling_runs_the_steps_cleanup():
    done = []

    def steps():
        try:
            yield Wait(NEVER)
        finally:
            done.append("cleanup")

    task = Task(steps())
    task.advance(0)
    task.cancel()
    assert done == ["cleanup"]


def test_series_run_side_by_side():
    ends = []

    def sleep(seconds):
        ends.append((yield Wait(seconds)))

    run(together([sleep(3), sleep(1), sleep(2)]))
    assert ends == [1, 2, 3]


def test_the_others_stand_still_while_one_waits_for_a_command():
    log, answers = [], []

    def asking():
        yield Wait(NEVER, lambda: answers)
        log.append("answered")

    def other():
        yield NOW
        log.append("other")

    task = Task(together([asking(), other()]))
    for step in range(20):
        answers.extend(["answer"] if step == 10 else [])
        task.advance(0)
    assert log == ["answered", "other"]
