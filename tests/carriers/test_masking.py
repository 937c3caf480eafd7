from pathlib import Path

import pytest

from netkit.carriers.messages import CarrierMessage
from netkit.message import CaptureProblem
from tests.support.web import DOWN, UPGRADE, frame, read, request

SAMPLES = Path(__file__).parent / "secrets"


@pytest.mark.parametrize("view", ["-v", "--json"])
@pytest.mark.parametrize(
    "source",
    [
        "http-secrets-brotli.pcap",
        "mqtt5-user-property.pcap",
        f"ws-protobuf.pcap --proto {SAMPLES}/ws-protobuf.proto",
    ],
    ids=["http", "mqtt", "protobuf"],
)
def test_no_secret_of_a_real_capture_is_shown(local, source, view):
    shown = local.run(f"decode {SAMPLES}/{source} --all {view}").out
    assert "***" in shown
    assert [form for form in ("SEK", b"SEK".hex(), "YW5uOlNFS") if form in shown] == []


def test_a_password_is_masked_though_the_summary_ends_in_it():
    text = f"token={'a' * 280} redis://ann:{'b' * 60}@host"
    *_, message = read([*UPGRADE, frame(DOWN, text)])
    assert message.summary() == "text token=*** redis://ann:***@host"


def test_a_problem_is_masked_and_keeps_its_kind():
    (carrier,) = read([request("GET", "/")])
    message = CarrierMessage.on(
        carrier, "a", {}, {}, problems=[CaptureProblem("cut at /?token=abc")]
    )
    assert message.problems == ["cut at /?token=***"]
    assert message.faults == []
