from netkit.games.snake.codec.schema import modern_pb2 as _modern_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class GameMessage(_message.Message):
    __slots__ = ("msg_seq", "sender_id", "receiver_id", "ping", "steer", "ack", "state", "announcement", "join", "error", "role_change")
    class StateMsg(_message.Message):
        __slots__ = ("state",)
        STATE_FIELD_NUMBER: _ClassVar[int]
        state: GameState
        def __init__(self, state: _Optional[_Union[GameState, _Mapping]] = ...) -> None: ...
    class AnnouncementMsg(_message.Message):
        __slots__ = ("players", "config", "can_join")
        PLAYERS_FIELD_NUMBER: _ClassVar[int]
        CONFIG_FIELD_NUMBER: _ClassVar[int]
        CAN_JOIN_FIELD_NUMBER: _ClassVar[int]
        players: _modern_pb2.GamePlayers
        config: GameConfig
        can_join: bool
        def __init__(self, players: _Optional[_Union[_modern_pb2.GamePlayers, _Mapping]] = ..., config: _Optional[_Union[GameConfig, _Mapping]] = ..., can_join: bool = ...) -> None: ...
    class JoinMsg(_message.Message):
        __slots__ = ("player_type", "only_view", "name")
        PLAYER_TYPE_FIELD_NUMBER: _ClassVar[int]
        ONLY_VIEW_FIELD_NUMBER: _ClassVar[int]
        NAME_FIELD_NUMBER: _ClassVar[int]
        player_type: _modern_pb2.PlayerType
        only_view: bool
        name: str
        def __init__(self, player_type: _Optional[_Union[_modern_pb2.PlayerType, str]] = ..., only_view: bool = ..., name: _Optional[str] = ...) -> None: ...
    MSG_SEQ_FIELD_NUMBER: _ClassVar[int]
    SENDER_ID_FIELD_NUMBER: _ClassVar[int]
    RECEIVER_ID_FIELD_NUMBER: _ClassVar[int]
    PING_FIELD_NUMBER: _ClassVar[int]
    STEER_FIELD_NUMBER: _ClassVar[int]
    ACK_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    ANNOUNCEMENT_FIELD_NUMBER: _ClassVar[int]
    JOIN_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    ROLE_CHANGE_FIELD_NUMBER: _ClassVar[int]
    msg_seq: int
    sender_id: int
    receiver_id: int
    ping: _modern_pb2.GameMessage.PingMsg
    steer: _modern_pb2.GameMessage.SteerMsg
    ack: _modern_pb2.GameMessage.AckMsg
    state: GameMessage.StateMsg
    announcement: GameMessage.AnnouncementMsg
    join: GameMessage.JoinMsg
    error: _modern_pb2.GameMessage.ErrorMsg
    role_change: _modern_pb2.GameMessage.RoleChangeMsg
    def __init__(self, msg_seq: _Optional[int] = ..., sender_id: _Optional[int] = ..., receiver_id: _Optional[int] = ..., ping: _Optional[_Union[_modern_pb2.GameMessage.PingMsg, _Mapping]] = ..., steer: _Optional[_Union[_modern_pb2.GameMessage.SteerMsg, _Mapping]] = ..., ack: _Optional[_Union[_modern_pb2.GameMessage.AckMsg, _Mapping]] = ..., state: _Optional[_Union[GameMessage.StateMsg, _Mapping]] = ..., announcement: _Optional[_Union[GameMessage.AnnouncementMsg, _Mapping]] = ..., join: _Optional[_Union[GameMessage.JoinMsg, _Mapping]] = ..., error: _Optional[_Union[_modern_pb2.GameMessage.ErrorMsg, _Mapping]] = ..., role_change: _Optional[_Union[_modern_pb2.GameMessage.RoleChangeMsg, _Mapping]] = ...) -> None: ...

class GameConfig(_message.Message):
    __slots__ = ("width", "height", "food_static", "food_per_player", "state_delay_ms", "dead_food_prob", "ping_delay_ms", "node_timeout_ms")
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    FOOD_STATIC_FIELD_NUMBER: _ClassVar[int]
    FOOD_PER_PLAYER_FIELD_NUMBER: _ClassVar[int]
    STATE_DELAY_MS_FIELD_NUMBER: _ClassVar[int]
    DEAD_FOOD_PROB_FIELD_NUMBER: _ClassVar[int]
    PING_DELAY_MS_FIELD_NUMBER: _ClassVar[int]
    NODE_TIMEOUT_MS_FIELD_NUMBER: _ClassVar[int]
    width: int
    height: int
    food_static: int
    food_per_player: float
    state_delay_ms: int
    dead_food_prob: float
    ping_delay_ms: int
    node_timeout_ms: int
    def __init__(self, width: _Optional[int] = ..., height: _Optional[int] = ..., food_static: _Optional[int] = ..., food_per_player: _Optional[float] = ..., state_delay_ms: _Optional[int] = ..., dead_food_prob: _Optional[float] = ..., ping_delay_ms: _Optional[int] = ..., node_timeout_ms: _Optional[int] = ...) -> None: ...

class GameState(_message.Message):
    __slots__ = ("state_order", "snakes", "foods", "players", "config")
    STATE_ORDER_FIELD_NUMBER: _ClassVar[int]
    SNAKES_FIELD_NUMBER: _ClassVar[int]
    FOODS_FIELD_NUMBER: _ClassVar[int]
    PLAYERS_FIELD_NUMBER: _ClassVar[int]
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    state_order: int
    snakes: _containers.RepeatedCompositeFieldContainer[_modern_pb2.GameState.Snake]
    foods: _containers.RepeatedCompositeFieldContainer[_modern_pb2.GameState.Coord]
    players: _modern_pb2.GamePlayers
    config: GameConfig
    def __init__(self, state_order: _Optional[int] = ..., snakes: _Optional[_Iterable[_Union[_modern_pb2.GameState.Snake, _Mapping]]] = ..., foods: _Optional[_Iterable[_Union[_modern_pb2.GameState.Coord, _Mapping]]] = ..., players: _Optional[_Union[_modern_pb2.GamePlayers, _Mapping]] = ..., config: _Optional[_Union[GameConfig, _Mapping]] = ...) -> None: ...
