from netkit.games.snake.codec.schema import modern_pb2 as _modern_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class GameMessage(_message.Message):
    __slots__ = ("msg_seq", "sender_id", "receiver_id", "protocol_version", "game_name", "ping", "steer", "ack", "state", "announcement", "join", "error", "role_change", "discover", "status_change", "leave")
    class StateMsg(_message.Message):
        __slots__ = ("state",)
        STATE_FIELD_NUMBER: _ClassVar[int]
        state: GameState
        def __init__(self, state: _Optional[_Union[GameState, _Mapping]] = ...) -> None: ...
    class AnnouncementMsg(_message.Message):
        __slots__ = ("games",)
        GAMES_FIELD_NUMBER: _ClassVar[int]
        games: _containers.RepeatedCompositeFieldContainer[GameAnnouncement]
        def __init__(self, games: _Optional[_Iterable[_Union[GameAnnouncement, _Mapping]]] = ...) -> None: ...
    class JoinMsg(_message.Message):
        __slots__ = ("player_type", "player_name", "game_name", "status")
        PLAYER_TYPE_FIELD_NUMBER: _ClassVar[int]
        PLAYER_NAME_FIELD_NUMBER: _ClassVar[int]
        GAME_NAME_FIELD_NUMBER: _ClassVar[int]
        STATUS_FIELD_NUMBER: _ClassVar[int]
        player_type: _modern_pb2.PlayerType
        player_name: str
        game_name: str
        status: int
        def __init__(self, player_type: _Optional[_Union[_modern_pb2.PlayerType, str]] = ..., player_name: _Optional[str] = ..., game_name: _Optional[str] = ..., status: _Optional[int] = ...) -> None: ...
    class ErrorMsg(_message.Message):
        __slots__ = ("error_message", "request_seq")
        ERROR_MESSAGE_FIELD_NUMBER: _ClassVar[int]
        REQUEST_SEQ_FIELD_NUMBER: _ClassVar[int]
        error_message: str
        request_seq: int
        def __init__(self, error_message: _Optional[str] = ..., request_seq: _Optional[int] = ...) -> None: ...
    class RoleChangeMsg(_message.Message):
        __slots__ = ("sender_role", "receiver_role", "state_order")
        SENDER_ROLE_FIELD_NUMBER: _ClassVar[int]
        RECEIVER_ROLE_FIELD_NUMBER: _ClassVar[int]
        STATE_ORDER_FIELD_NUMBER: _ClassVar[int]
        sender_role: _modern_pb2.NodeRole
        receiver_role: _modern_pb2.NodeRole
        state_order: int
        def __init__(self, sender_role: _Optional[_Union[_modern_pb2.NodeRole, str]] = ..., receiver_role: _Optional[_Union[_modern_pb2.NodeRole, str]] = ..., state_order: _Optional[int] = ...) -> None: ...
    MSG_SEQ_FIELD_NUMBER: _ClassVar[int]
    SENDER_ID_FIELD_NUMBER: _ClassVar[int]
    RECEIVER_ID_FIELD_NUMBER: _ClassVar[int]
    PROTOCOL_VERSION_FIELD_NUMBER: _ClassVar[int]
    GAME_NAME_FIELD_NUMBER: _ClassVar[int]
    PING_FIELD_NUMBER: _ClassVar[int]
    STEER_FIELD_NUMBER: _ClassVar[int]
    ACK_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    ANNOUNCEMENT_FIELD_NUMBER: _ClassVar[int]
    JOIN_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    ROLE_CHANGE_FIELD_NUMBER: _ClassVar[int]
    DISCOVER_FIELD_NUMBER: _ClassVar[int]
    STATUS_CHANGE_FIELD_NUMBER: _ClassVar[int]
    LEAVE_FIELD_NUMBER: _ClassVar[int]
    msg_seq: int
    sender_id: int
    receiver_id: int
    protocol_version: int
    game_name: str
    ping: _modern_pb2.GameMessage.PingMsg
    steer: _modern_pb2.GameMessage.SteerMsg
    ack: _modern_pb2.GameMessage.AckMsg
    state: GameMessage.StateMsg
    announcement: GameMessage.AnnouncementMsg
    join: GameMessage.JoinMsg
    error: GameMessage.ErrorMsg
    role_change: GameMessage.RoleChangeMsg
    discover: _modern_pb2.GameMessage.DiscoverMsg
    status_change: bytes
    leave: bytes
    def __init__(self, msg_seq: _Optional[int] = ..., sender_id: _Optional[int] = ..., receiver_id: _Optional[int] = ..., protocol_version: _Optional[int] = ..., game_name: _Optional[str] = ..., ping: _Optional[_Union[_modern_pb2.GameMessage.PingMsg, _Mapping]] = ..., steer: _Optional[_Union[_modern_pb2.GameMessage.SteerMsg, _Mapping]] = ..., ack: _Optional[_Union[_modern_pb2.GameMessage.AckMsg, _Mapping]] = ..., state: _Optional[_Union[GameMessage.StateMsg, _Mapping]] = ..., announcement: _Optional[_Union[GameMessage.AnnouncementMsg, _Mapping]] = ..., join: _Optional[_Union[GameMessage.JoinMsg, _Mapping]] = ..., error: _Optional[_Union[GameMessage.ErrorMsg, _Mapping]] = ..., role_change: _Optional[_Union[GameMessage.RoleChangeMsg, _Mapping]] = ..., discover: _Optional[_Union[_modern_pb2.GameMessage.DiscoverMsg, _Mapping]] = ..., status_change: _Optional[bytes] = ..., leave: _Optional[bytes] = ...) -> None: ...

class GameAnnouncement(_message.Message):
    __slots__ = ("players", "config", "can_join", "game_name")
    PLAYERS_FIELD_NUMBER: _ClassVar[int]
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    CAN_JOIN_FIELD_NUMBER: _ClassVar[int]
    GAME_NAME_FIELD_NUMBER: _ClassVar[int]
    players: GamePlayers
    config: _modern_pb2.GameConfig
    can_join: bool
    game_name: str
    def __init__(self, players: _Optional[_Union[GamePlayers, _Mapping]] = ..., config: _Optional[_Union[_modern_pb2.GameConfig, _Mapping]] = ..., can_join: bool = ..., game_name: _Optional[str] = ...) -> None: ...

class GameState(_message.Message):
    __slots__ = ("state_order", "snakes", "foods", "players", "next_player_id")
    class Snake(_message.Message):
        __slots__ = ("player_id", "points", "head_direction")
        PLAYER_ID_FIELD_NUMBER: _ClassVar[int]
        POINTS_FIELD_NUMBER: _ClassVar[int]
        HEAD_DIRECTION_FIELD_NUMBER: _ClassVar[int]
        player_id: int
        points: _containers.RepeatedCompositeFieldContainer[_modern_pb2.GameState.Coord]
        head_direction: _modern_pb2.Direction
        def __init__(self, player_id: _Optional[int] = ..., points: _Optional[_Iterable[_Union[_modern_pb2.GameState.Coord, _Mapping]]] = ..., head_direction: _Optional[_Union[_modern_pb2.Direction, str]] = ...) -> None: ...
    STATE_ORDER_FIELD_NUMBER: _ClassVar[int]
    SNAKES_FIELD_NUMBER: _ClassVar[int]
    FOODS_FIELD_NUMBER: _ClassVar[int]
    PLAYERS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PLAYER_ID_FIELD_NUMBER: _ClassVar[int]
    state_order: int
    snakes: _containers.RepeatedCompositeFieldContainer[GameState.Snake]
    foods: _containers.RepeatedCompositeFieldContainer[_modern_pb2.GameState.Coord]
    players: GamePlayers
    next_player_id: int
    def __init__(self, state_order: _Optional[int] = ..., snakes: _Optional[_Iterable[_Union[GameState.Snake, _Mapping]]] = ..., foods: _Optional[_Iterable[_Union[_modern_pb2.GameState.Coord, _Mapping]]] = ..., players: _Optional[_Union[GamePlayers, _Mapping]] = ..., next_player_id: _Optional[int] = ...) -> None: ...

class GamePlayers(_message.Message):
    __slots__ = ("players",)
    PLAYERS_FIELD_NUMBER: _ClassVar[int]
    players: _containers.RepeatedCompositeFieldContainer[GamePlayer]
    def __init__(self, players: _Optional[_Iterable[_Union[GamePlayer, _Mapping]]] = ...) -> None: ...

class GamePlayer(_message.Message):
    __slots__ = ("name", "id", "ip_address", "port", "role", "type", "score", "status")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    IP_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    PORT_FIELD_NUMBER: _ClassVar[int]
    ROLE_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    name: str
    id: int
    ip_address: str
    port: int
    role: _modern_pb2.NodeRole
    type: _modern_pb2.PlayerType
    score: int
    status: int
    def __init__(self, name: _Optional[str] = ..., id: _Optional[int] = ..., ip_address: _Optional[str] = ..., port: _Optional[int] = ..., role: _Optional[_Union[_modern_pb2.NodeRole, str]] = ..., type: _Optional[_Union[_modern_pb2.PlayerType, str]] = ..., score: _Optional[int] = ..., status: _Optional[int] = ...) -> None: ...
