"""A TLS connection: named from its hellos, and decrypted if there are keys for it."""

from dataclasses import replace

from netkit.carriers.decryption import Decryption
from netkit.carriers.messages import Connection
from netkit.carriers.stream_decoder import DuplexDecoder, UndecodedRun
from netkit.carriers.tls.direction import Hole, TlsDirection
from netkit.carriers.tls.messages import TlsData, TlsNotice
from netkit.carriers.tls.negotiation import MISSED_HANDSHAKE, Negotiation
from netkit.core.tls_secrets import MAX_SECRETS
from netkit.message import CaptureProblem, Fields, Message, Packet, counted
from netkit.wire.tls.names import alert_name
from netkit.wire.tls.opener import Epoch, TrialBudget
from netkit.wire.tls.records import (
    ALERT,
    APPLICATION_DATA,
    CHANGE_CIPHER_SPEC,
    HANDSHAKE,
    HEADER_SIZE,
    Unread,
)

MAX_WAITING = 8 * 2**20
"""What one direction may hold while it waits for a key, or for the server's hello."""
MAX_FAILURES = 64
"""After this many records in a row that no key opens, a direction is given up."""

_PATIENCE = 2.0
"""The seconds after which a key that may yet come is said to be missing."""
_ALERT_SIZE = 2
_WARNING = 1
_NO_KEY_LOG = "no keys were given; decode --tls-keylog FILE takes them"
_NO_KEY = "the key log has no key for it"
_WRONG_KEY = "its key in the key log is wrong"
_LOST_PLACE = "no record decrypts after a gap or damage"
_UNFINISHED = "its handshake does not finish in the capture"
_FAILED = "its handshake failed"


class TlsDecoder(DuplexDecoder):
    """Reads the records of both directions in the order in which they came, as far as it can."""

    name = "tls"

    def __init__(self, connection: Connection, decryption: Decryption, budget: TrialBudget) -> None:
        self.connection, self._decryption = connection, decryption
        self._key_log = decryption.keys
        self._negotiation = Negotiation(self._key_log)
        self._client = TlsDirection(budget, from_client=True)
        self._server = TlsDirection(budget, from_client=False)
        self._first: Packet | None = None
        self._turn = 0
        self._header: Fields | None = None
        self._has_decrypted = self._is_named_encrypted = self._is_counted = False
        self._out: list[Message] = []

    @property
    def held(self) -> int:
        return self._client.held + self._server.held

    def feed(self, packet: Packet) -> list[Message]:
        direction = self._client if packet.src == self.connection.client else self._server
        if not direction.is_over:
            self._first, self._turn = self._first or packet, self._turn + 1
            direction.add(packet, self._turn)
            self._read_waiting(packet.time, direction if packet.ends_stream else None)
            if packet.ends_stream:
                self._end(direction, packet)
                self._read_waiting(packet.time, None)
        if packet.stream is not None:
            may_decrypt = self._key_log.is_given and not direction.is_over
            packet.stream.needs_history = self._has_decrypted or may_decrypt
        messages, self._out = self._out, []
        for message in messages:
            if message.packet.frame != packet.frame:  # it could not be read without this one
                frames = [*message.packet.frames, *packet.frames]
                message.packet = replace(message.packet, frames=frames)
        return messages

    def miss_start(self, packet: Packet) -> None:
        """Do nothing, since a hello shows by itself that it is the start."""

    def give_up(self, packet: Packet, cause: str) -> list[Message]:
        for direction in (self._server, self._client):
            self._read_waiting(None, direction)
            if self._first is not None and not direction.is_over:
                self._abandon(direction, direction.latest or self._first, cause)
        messages, self._out = self._out, []
        return messages

    def _read_waiting(self, now: float | None, ending: TlsDirection | None) -> None:
        """Read the waiting records in order. One that must wait blocks only its direction."""
        client, server, stalled = self._client, self._server, list[TlsDirection]()
        while ready := [each for each in (client, server) if each.waiting and each not in stalled]:
            direction = ready[0] if len(ready) == 1 else min(ready, key=TlsDirection.next_turn)
            may_wait = direction is not ending and direction.waiting_size <= MAX_WAITING
            _, record, packet = direction.waiting[0]
            was_answered = self._has_server_answered()
            if isinstance(record, Unread):
                direction.take()
                direction.lose(packet, record.size)
            elif not self._is_sealed(direction, record):
                direction.take()
                self._deliver(direction, record[0], record[HEADER_SIZE:], packet)
            elif may_wait and direction is client and not was_answered:
                stalled.append(client)
            elif not self._open(direction, record, packet, may_wait=may_wait):
                stalled.append(direction)
                if now is not None and now - (packet.time or 0) > _PATIENCE:
                    self._name_encrypted(packet, self._missing_key())
            if client in stalled and direction is server and not was_answered:
                stalled.remove(client)

    def _is_sealed(self, direction: TlsDirection, record: bytes) -> bool:
        if record[0] == APPLICATION_DATA:
            return True
        if record[0] == ALERT:
            return len(record) != HEADER_SIZE + _ALERT_SIZE
        negotiation = self._negotiation
        is_past_handshake = direction.has_changed_cipher or direction.opener.epoch is not None
        return is_past_handshake and negotiation.server is not None and not negotiation.is_tls13

    def _has_server_answered(self) -> bool:
        """Whether it is known how to read the client's records, and if early ones count."""
        negotiation, server = self._negotiation, self._server
        if negotiation.client is None or server.is_over or server.opener.epoch is Epoch.APPLICATION:
            return True
        is_undecided = negotiation.offers_early_data and negotiation.accepts_early_data is None
        return negotiation.server is not None and not is_undecided

    def _open(
        self, direction: TlsDirection, record: bytes, packet: Packet, *, may_wait: bool
    ) -> bool:
        """Decrypt the next record or count it as lost. Returns False if its key may yet come."""
        opener, earlier_epoch = direction.opener, direction.opener.epoch
        if (plaintext := opener.open_next(record)) is None:
            if obstacle := self._negotiation.obstacle():
                self._abandon(direction, packet, obstacle)
                return True
            keys = self._negotiation.keys(from_client=direction.from_client)
            if (plaintext := opener.search(record, keys)) is None:
                if Epoch.APPLICATION in keys:
                    self._fail(direction, len(record), packet)
                elif may_wait and self._decryption.may_get_keys:
                    return False
                else:
                    self._abandon(direction, packet, self._missing_key())
                return True
        direction.take()
        if plaintext.kind == HANDSHAKE:  # which may have the ALPN for the notice
            self._deliver(direction, *plaintext, packet)
        if not self._has_decrypted:
            self._has_decrypted = True
            self._notify(self._first or packet, "handshake", self._negotiation.details())
        if direction.hole is not None and self._may_have_held_data(direction, earlier_epoch):
            self._report_hole(direction, direction.hole)
        direction.hole = None
        if plaintext.kind != HANDSHAKE:
            self._deliver(direction, *plaintext, packet)
        return True

    def _deliver(self, direction: TlsDirection, kind: int, data: bytes, packet: Packet) -> None:
        negotiation = self._negotiation
        if kind == APPLICATION_DATA and data:
            is_early = direction.opener.epoch is Epoch.EARLY_DATA
            if is_early and negotiation.accepts_early_data is False:
                self._count("TLS record", "left out, as early data that the server refused", packet)
                return
            self._header = self._header or negotiation.header()
            self._out.append(TlsData(packet, data, self.connection, self._header))
        elif kind == HANDSHAKE:
            for message_type, body in direction.handshake.feed(data):
                negotiation.read(message_type, body, from_client=direction.from_client)
            # The plain text is seen from its start, though the capture may lack TCP's handshake.
            if negotiation.client and packet.stream and direction.opener.epoch is None:
                packet.stream.from_client, self.connection.is_whole = direction.from_client, True
        elif kind == CHANGE_CIPHER_SPEC:
            direction.has_changed_cipher = True
        elif kind == ALERT and len(data) == _ALERT_SIZE:
            level = "warning" if data[0] == _WARNING else "fatal"
            if level == "fatal" and not self._has_decrypted:
                self._abandon(direction, packet, _FAILED)
            fields = {"level": level, "description": alert_name(data[1])}
            self._notify(replace(packet, payload=data), "alert", fields)

    def _may_have_held_data(self, direction: TlsDirection, earlier_epoch: Epoch | None) -> bool:
        """Whether the hole before the record that was just opened was more than handshake."""
        opener, negotiation = direction.opener, self._negotiation
        if earlier_epoch is Epoch.APPLICATION or opener.is_updated:
            return True
        is_early = direction.from_client and earlier_epoch is not Epoch.HANDSHAKE
        if is_early and negotiation.accepts_early_data:
            return True
        first_data = 0 if negotiation.is_tls13 else 1  # after Finished
        return opener.epoch is Epoch.APPLICATION and opener.sequence - 1 > first_data

    def _fail(self, direction: TlsDirection, size: int, packet: Packet) -> None:
        """Note a record that no key opens. It may be damaged, or have a key that was not logged."""
        direction.take()
        hole = direction.lose(packet, size, is_record=True)
        is_sure = not (self._has_decrypted or hole.missing or self._lacks_a_key(direction))
        if is_sure or hole.failures >= MAX_FAILURES:
            self._abandon(direction, packet, self._cause_of(direction, hole))

    def _end(self, direction: TlsDirection, packet: Packet) -> None:
        hole = direction.hole
        if direction.is_over:
            return
        if hole and hole.failures and direction.opener.epoch is not Epoch.APPLICATION:
            self._abandon(direction, packet, self._cause_of(direction, hole))
        elif not self._has_decrypted:
            is_missed = self._negotiation.client is None or (hole and hole.missing)
            self._abandon(direction, packet, MISSED_HANDSHAKE if is_missed else _UNFINISHED)
        elif hole:
            self._report_hole(direction, hole)
        direction.close()

    def _cause_of(self, direction: TlsDirection, hole: Hole) -> str:
        if hole.missing or direction.opener.epoch is Epoch.APPLICATION:
            return _LOST_PLACE
        is_early = direction.opener.epoch is None and self._lacks_a_key(direction)
        return _NO_KEY if is_early else _WRONG_KEY

    def _lacks_a_key(self, direction: TlsDirection) -> bool:
        """Whether records may come before the application's, with a key that is not logged."""
        negotiation, from_client = self._negotiation, direction.from_client
        if not negotiation.is_tls13:
            return False
        has_early_data = from_client and negotiation.offers_early_data
        return has_early_data or Epoch.HANDSHAKE not in negotiation.keys(from_client=from_client)

    def _missing_key(self) -> str:
        if self._key_log.forgotten:
            return f"{_NO_KEY} among its last {MAX_SECRETS:,}, which is the limit"
        return _NO_KEY if self._key_log.is_given else _NO_KEY_LOG

    def _abandon(self, direction: TlsDirection, packet: Packet, reason: str) -> None:
        if direction.hole and direction.opener.epoch is Epoch.APPLICATION:
            self._report_hole(direction, direction.hole)
        direction.close()
        self.connection.is_whole = False
        self._name_encrypted(packet, reason)
        if not self._is_counted:
            self._is_counted = True
            extent = "not decrypted" if self._header is None else "decrypted only in part"
            self._count("TLS connection", f"{extent}: {reason}", self._first or packet)

    def _name_encrypted(self, packet: Packet, reason: str) -> None:
        if not self._is_named_encrypted:
            self._is_named_encrypted = True
            where = packet if self._header else self._first or packet
            self._notify(where, "encrypted", self._negotiation.details() | {"reason": reason})

    def _report_hole(self, direction: TlsDirection, hole: Hole) -> None:
        problem = f"no TLS record can be decrypted in {counted(hole.unread, 'byte')}"
        if hole.missing:
            lack = f"the capture lacks {counted(hole.missing, 'byte')} of this stream"
            problem = f"{lack}, and {problem} beside them" if hole.unread else lack
        size = hole.missing + hole.unread
        packet = replace(hole.packet, payload=b"", missing=size, ends_stream=False)
        kind = "gap" if hole.missing else "skipped"
        self._out.append(UndecodedRun(packet, self.name, kind, [CaptureProblem(problem)]))
        self._count("run", "of TLS records lost, cut or damaged", packet)
        self.connection.is_whole, direction.hole = False, None

    def _notify(self, packet: Packet, kind: str, fields: Fields) -> None:
        packet = replace(packet, missing=0, ends_stream=False)
        self._out.append(TlsNotice(packet, self.connection, kind, fields))

    def _count(self, noun: str, reason: str, packet: Packet) -> None:
        self._decryption.count(noun, reason, packet.frame or 0)
