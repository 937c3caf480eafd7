"""Routing each message to the rules that it bears on."""

from netkit.carriers.checking import DeferredScorecard, Subjects, game_problems, http_of
from netkit.carriers.messages import CarrierMessage
from netkit.conformance.forms import TEXT, Form, ValueForm, one_of
from netkit.conformance.judge import CheckOptions, Judge
from netkit.conformance.rules import Verdict
from netkit.games.beadgame import codec
from netkit.games.beadgame.check.judge.commands import CommandRules
from netkit.games.beadgame.check.judge.http import BeadHttpRules
from netkit.games.beadgame.check.judge.statuses import follow_player
from netkit.games.beadgame.check.rules import PLAYER_RULES
from netkit.games.beadgame.check.state import BeadCheckState
from netkit.games.beadgame.decoder import BeadMessage
from netkit.games.beadgame.replay import is_from_room_server
from netkit.message import Endpoint, Message
from netkit.wire.text import json_object

_STATUS: Form = {
    "id": TEXT,
    "status": ValueForm("a number", lambda value: codec.number_in(value) is not None),
}
_CALL_RULES = {
    "test": "BG-HTTP-01",
    "uid": "BG-HTTP-02",
    "roomlist": "BG-HTTP-03",
    "createroom": "BG-HTTP-04",
    "joinroom": "BG-HTTP-07",
    "mqttpub": "BG-HTTP-10",
}
_WILL: Form = {
    "will": {"topic": one_of(codec.LOG), "qos": one_of(2), "retain": one_of(False)},
    "payload": {"id": one_of(codec.SERVER), "command": one_of("break")},
}


class BeadJudge(Judge):
    """The BeadGame judge. MQTT names no room server, so each server's judge gets all of it."""

    def __init__(self, options: CheckOptions) -> None:
        self._first = _BeadServerJudge(options)
        self._servers: Subjects[_BeadServerJudge] = Subjects(
            lambda: _BeadServerJudge(options) if self._servers else self._first
        )
        self._players = Subjects(lambda: DeferredScorecard(PLAYER_RULES))

    def observe(self, message: Message) -> None:
        ends = message.packet.src, message.packet.dst
        if message.protocol == "http" and not self._servers.known(*ends):
            return
        judges = list(self._servers.values()) or [self._first]
        out_of_sync = [judge for judge in judges if not judge.check.follow(message)]
        for judge in out_of_sync:
            judge.check.reset()
        if out_of_sync or not isinstance(message, CarrierMessage):
            return
        if message.protocol == "beadgame" and message.type in codec.METHODS:
            if message.from_client:
                for server in self._servers.known(message.connection.server):
                    server.check.await_answer(_CALL_RULES[message.type], message)
            elif http_of(message).request:
                server = self._servers[message.connection.server]
                BeadHttpRules(server.check, server.commands, message).judge()
        elif message.protocol in ("mqtt", "beadgame"):
            for judge in judges:
                judge.observe(message, is_only_server=len(judges) == 1)
            if message.from_client and all(
                message.connection is not each.check.broker.server_connection for each in judges
            ):
                self._judge_player(message)

    def resume(self) -> None:
        for judge in (self._first, *self._servers.values()):
            judge.check.reset()

    def verdicts(self) -> list[Verdict]:
        servers = dict(self._servers)
        if not servers and self._first.command_sender is not None:
            servers[self._first.command_sender] = self._first
        of_servers = [v for who, judge in servers.items() for v in judge.verdicts(who)]
        return of_servers + [v for who, each in self._players.items() for v in each.verdicts(who)]

    def _judge_player(self, message: CarrierMessage) -> None:
        will = message.content.get("will") if message.protocol == "mqtt" else None
        if will and will["topic"].startswith(codec.PREFIX):
            is_misspelt = "sataus" in json_object(will.get("payload"))
            self._players[message.client].require(
                "BG-DIFF-04",
                not is_misspelt,
                [message],
                "'status'",
                "'sataus' in a will, which is ignored",
            )
        elif (
            isinstance(message, BeadMessage)
            and codec.room_in(message.topic)
            and message.type not in codec.COMMANDS
        ):
            scorecard, status = self._players[message.client], message.content.get("status")
            value = (
                message.content.get("payload", "") if game_problems(message) else message.content
            )
            if scorecard.require_form("BG-MQTT-05", message, value, _STATUS):
                is_debug = codec.number_in(status) in codec.DEBUG_STATUSES
                scorecard.require(
                    "BG-DIFF-18",
                    not is_debug,
                    [message],
                    "one up to 9",
                    f"the debug status {status}",
                )


class _BeadServerJudge:
    def __init__(self, options: CheckOptions) -> None:
        self.check = check = BeadCheckState(options)
        self.commands = CommandRules(check)
        self.command_sender: Endpoint | None = None
        """The endpoint that sends the commands, for a capture without the server's HTTP."""

    def observe(self, message: CarrierMessage, *, is_only_server: bool) -> None:
        broker = self.check.broker
        if (
            is_only_server
            and is_from_room_server(message)
            and message.connection is not broker.server_connection
        ):
            broker.server_connection = message.connection
            self._judge_login(message.connection.opening)
        broker.observe(message)
        if not isinstance(message, BeadMessage):
            return
        is_the_servers = message.connection is broker.server_connection
        is_forged = message.from_client and broker.server_connection and not is_the_servers
        is_command = message.type in (*codec.COMMANDS, codec.HOST_LOST)
        room = self.check.room_at(message.topic)
        if room and is_forged and is_command and message.type != "echo":
            room.is_untracked = True
        is_doubtful = room and room.is_untracked and not is_the_servers
        if is_command and (room or is_only_server) and not is_doubtful:
            self.command_sender = self.command_sender or message.sender
            self.commands.judge_form(message)
        is_old = (message.header or {})["retain"] and not message.from_client
        if not is_old and not broker.is_copy(message) and not self.commands.observe(message):
            follow_player(self.check, self.commands, message)

    def verdicts(self, subject: Endpoint) -> list[Verdict]:
        self.check.broker.conclude()
        return self.check.verdicts(subject)

    def _judge_login(self, connect: CarrierMessage | None) -> None:
        if connect is None or connect.protocol != "mqtt":
            return
        check, content = self.check, connect.content
        seen = f"clean={content['clean']}, keep-alive {content['keep_alive']} s"
        is_good = content["clean"] and 0 < content["keep_alive"] <= 60
        check.require("BG-MQTT-01", is_good, [connect], "a clean session and at most 60 s", seen)
        if check.require("BG-MQTT-02", "will" in content, [connect], "one", "no will"):
            will = {"will": content["will"], "payload": json_object(content["will"].get("payload"))}
            check.require_form("BG-MQTT-02", connect, will, _WILL)
