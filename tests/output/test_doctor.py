import pytest

from netkit.output.commands.doctor import show_findings
from netkit.output.screen import Screen
from netkit.tools.doctor.finding import possibilities, ranked


@pytest.mark.parametrize(
    ("causes", "lines"),
    [
        ({"no_game": "gone"}, ["1. fail no_game: gone. Look."]),
        (
            {"no_game": "gone", "no_answer": "hung"},
            ["1. maybe no_game: gone", "2. maybe no_answer: hung. Look."],
        ),
    ],
)
def test_a_pipe_shows_a_guess_as_one_and_the_next_step_once(capsys, causes, lines):
    show_findings(Screen(), ranked(possibilities("Look.", **causes)))
    assert capsys.readouterr().out.splitlines() == lines
