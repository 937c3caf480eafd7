import pytest

from netkit.output.screen import wrapped
from tests.support.terminal import Terminal


@pytest.mark.parametrize(
    "lines",
    [
        ["  two  spaces stay", "inside a line"],
        ["no answer;", "`netkit doctor a b`,", "then"],
        ["try", "`netkit doctor snake://10.0.0.1:9192`", "next"],
        ["so try", "--framing '{a = 1}'"],
        ["add the option", "--protocol a:1"],
        ["the server's port is", "the client's"],
        ["界界界界界 界界界界", "界"],
    ],
)
def test_a_line_breaks_only_between_words_and_commands(lines):
    assert wrapped(" ".join(lines), 20).split("\n") == lines


def test_later_lines_are_indented_within_the_width():
    assert wrapped("aaa bbb ccc ddd", 7, indent="  ") == "aaa bbb\n  ccc\n  ddd"


def test_an_error_on_a_terminal_keeps_its_words_whole(local):
    terminal = Terminal(local, "send udp://a:b hex 00", columns=30)
    terminal.finish()
    assert terminal.text.split() == local.run("send udp://a:b hex 00").err.split()
    assert terminal.text.splitlines()[1].startswith("  ")
