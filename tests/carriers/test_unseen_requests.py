"""A response that acknowledges bytes which the capture lacks may answer a request in them."""

import pytest

from tests.support.captures import CLIENT, SERVER, as_frames, decode, segment
from tests.support.web import request, response

ASKED, ANSWER = request("GET", "/a")[1], response()[1]


@pytest.mark.parametrize(("unseen", "is_a_guess"), [(0, False), (1, False), (200, True)])
def test_a_pairing_is_a_guess_if_more_was_asked_than_was_seen(unseen, is_a_guess):
    """One byte more is the client's FIN."""
    frames = [
        segment(1, ASKED, "PA", ack=1),
        segment(1, ANSWER, "PA", SERVER, CLIENT, ack=1 + len(ASKED) + unseen),
    ]
    (answer,) = [each for each in decode(as_frames(frames))[0] if each.type == "response"]
    assert ("a guess" in str(answer.problems)) == is_a_guess
