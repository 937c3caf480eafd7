import pytest

from netkit.engine.target import parse_target
from netkit.errors import UsageError


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("10.0.0.1:9", "snake://10.0.0.1:9"),
        (" SNAKE://Host:9/ ", "snake://Host:9"),
        ("snake://host", "snake://host"),
        ("[::1]:9", "snake://[::1]:9"),
        ("fd00:0::1", "snake://[fd00::1]"),
        ("[fe80::1%eth0]:9", "snake://[fe80::1%eth0]:9"),
    ],
)
def test_targets(text, expected):
    assert str(parse_target(text)) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no host"),
        ("snake://:9", "no host"),
        ("9192", "not an IP address"),
        ("10.0.0.256:9", "not an IP address"),
        ("[::1:9", "not a host and a port"),
        ("host:", "not a port"),
        ("host:65536", "not a port"),
        ("host:0", "port 0"),
        ("host:9/path", "not a port"),
        ("snak://host:9", "did you mean 'snake'"),
    ],
)
def test_bad_targets_name_the_cause(text, cause):
    with pytest.raises(UsageError, match=cause):
        parse_target(text)
