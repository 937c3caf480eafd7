import pytest

from netkit.capture.source import CaptureSource
from netkit.engine import recording
from netkit.engine.sources import SourceKind, kind_of
from netkit.errors import UsageError
from netkit.net.system.interfaces import all_interfaces
from tests.support.needs import CAPTURES, not_on_windows

FILES, INTERFACES, TARGET = EVERY_KIND = list(SourceKind)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("game.pcap", "game"):
        (tmp_path / name).touch()
    return tmp_path


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        ("game.pcap game", FILES),
        ("-", FILES),
        ("missing.pcap game.pcap", FILES),
        ("any", INTERFACES),
        ("localhost", TARGET),
        ("localhost:80", TARGET),
        ("192.168.1.20 192.168.1.21:5", TARGET),
        ("::1 [::1]:5 fe80::1%eth0", TARGET),
        ("server.lan:41000", TARGET),
        ("snake://game", TARGET),
    ],
)
def test_what_words_mean(words, kind):
    assert kind_of(words.split(), EVERY_KIND, "decode") is kind


def test_an_interface_is_not_hidden_by_a_folder_of_its_name(folder):
    (folder / (name := all_interfaces()[0].name)).mkdir()
    assert kind_of([name], EVERY_KIND, "decode") is INTERFACES


@pytest.mark.parametrize(
    "word",
    ["gmae", "gmae.pcap", "game.zip", "2026", "12.31", "run-17:40", "game.pcap:9000", "a/b:9000"],
)
def test_a_mistyped_file_is_not_a_target(word):
    with pytest.raises(UsageError, match="no such file or interface"):
        kind_of([word], EVERY_KIND, "check")


@not_on_windows("no file's name has a colon")
def test_a_name_and_port_that_is_nearly_a_file_is_not_a_target(folder):
    (folder / "port:9000").touch()
    with pytest.raises(UsageError, match="no such file or interface"):
        kind_of(["prot:9000"], EVERY_KIND, "check")


@pytest.mark.parametrize(
    ("word", "spelling"), [("any", "--interface any"), ("localhost", "PROTOCOL://localhost")]
)
def test_an_ambiguous_word_is_refused_only_where_both_meanings_would_do(folder, word, spelling):
    (folder / word).touch()
    assert kind_of([f"./{word}"], EVERY_KIND, "decode") is FILES
    assert kind_of([word], [FILES], "replay") is FILES
    with pytest.raises(UsageError, match=f"both a file and .*; write ./{word} or {spelling}"):
        kind_of([word], EVERY_KIND, "decode")


@pytest.mark.parametrize(
    ("words", "accepted", "complaint"),
    [
        ("game any", EVERY_KIND, "game is a capture and any is an interface; give one kind"),
        ("localhost gmae", EVERY_KIND, "gmae: no such file"),
        ("any", [FILES], "any is an interface, and it reads a capture; "),
        ("::1", [FILES, INTERFACES], "is a target, and it reads a capture or an interface; "),
        ("gmae", [FILES], "^gmae: no such file$"),
    ],
)
def test_words_that_cannot_be_read(words, accepted, complaint):
    with pytest.raises(UsageError, match=complaint):
        kind_of(words.split(), accepted, "it")


def test_a_temporary_recording_stops_at_its_limit_and_keeps_what_came(monkeypatch):
    monkeypatch.setattr(recording, "MAX_TEMPORARY", 1000)
    with CaptureSource([CAPTURES / "snake-game.pcap"]) as source, recording.Recording() as saved:
        kept = sum(map(len, saved.record(source, print).batches()))
        assert 0 < kept < sum(map(len, source.batches()))
    assert "limit of 1,000 bytes" in str(saved.ending)
