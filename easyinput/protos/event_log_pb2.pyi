from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class EventLog(_message.Message):
    __slots__ = ("time", "time_unit", "order_by", "delay_seconds", "histories", "counts", "gaps", "hold_out", "in_export")
    class TimeUnit(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        SECONDS: _ClassVar[EventLog.TimeUnit]
        MILLISECONDS: _ClassVar[EventLog.TimeUnit]
        MICROSECONDS: _ClassVar[EventLog.TimeUnit]
        NANOSECONDS: _ClassVar[EventLog.TimeUnit]
    SECONDS: EventLog.TimeUnit
    MILLISECONDS: EventLog.TimeUnit
    MICROSECONDS: EventLog.TimeUnit
    NANOSECONDS: EventLog.TimeUnit
    class History(_message.Message):
        __slots__ = ("name", "by", "of", "last", "where")
        NAME_FIELD_NUMBER: _ClassVar[int]
        BY_FIELD_NUMBER: _ClassVar[int]
        OF_FIELD_NUMBER: _ClassVar[int]
        LAST_FIELD_NUMBER: _ClassVar[int]
        WHERE_FIELD_NUMBER: _ClassVar[int]
        name: str
        by: _containers.RepeatedScalarFieldContainer[str]
        of: _containers.RepeatedScalarFieldContainer[str]
        last: int
        where: str
        def __init__(self, name: _Optional[str] = ..., by: _Optional[_Iterable[str]] = ..., of: _Optional[_Iterable[str]] = ..., last: _Optional[int] = ..., where: _Optional[str] = ...) -> None: ...
    class Count(_message.Message):
        __slots__ = ("name", "by", "window_seconds", "where")
        NAME_FIELD_NUMBER: _ClassVar[int]
        BY_FIELD_NUMBER: _ClassVar[int]
        WINDOW_SECONDS_FIELD_NUMBER: _ClassVar[int]
        WHERE_FIELD_NUMBER: _ClassVar[int]
        name: str
        by: _containers.RepeatedScalarFieldContainer[str]
        window_seconds: float
        where: str
        def __init__(self, name: _Optional[str] = ..., by: _Optional[_Iterable[str]] = ..., window_seconds: _Optional[float] = ..., where: _Optional[str] = ...) -> None: ...
    class Gap(_message.Message):
        __slots__ = ("name", "by", "where")
        NAME_FIELD_NUMBER: _ClassVar[int]
        BY_FIELD_NUMBER: _ClassVar[int]
        WHERE_FIELD_NUMBER: _ClassVar[int]
        name: str
        by: _containers.RepeatedScalarFieldContainer[str]
        where: str
        def __init__(self, name: _Optional[str] = ..., by: _Optional[_Iterable[str]] = ..., where: _Optional[str] = ...) -> None: ...
    class HoldOut(_message.Message):
        __slots__ = ("by", "last")
        BY_FIELD_NUMBER: _ClassVar[int]
        LAST_FIELD_NUMBER: _ClassVar[int]
        by: _containers.RepeatedScalarFieldContainer[str]
        last: int
        def __init__(self, by: _Optional[_Iterable[str]] = ..., last: _Optional[int] = ...) -> None: ...
    TIME_FIELD_NUMBER: _ClassVar[int]
    TIME_UNIT_FIELD_NUMBER: _ClassVar[int]
    ORDER_BY_FIELD_NUMBER: _ClassVar[int]
    DELAY_SECONDS_FIELD_NUMBER: _ClassVar[int]
    HISTORIES_FIELD_NUMBER: _ClassVar[int]
    COUNTS_FIELD_NUMBER: _ClassVar[int]
    GAPS_FIELD_NUMBER: _ClassVar[int]
    HOLD_OUT_FIELD_NUMBER: _ClassVar[int]
    IN_EXPORT_FIELD_NUMBER: _ClassVar[int]
    time: str
    time_unit: EventLog.TimeUnit
    order_by: str
    delay_seconds: float
    histories: _containers.RepeatedCompositeFieldContainer[EventLog.History]
    counts: _containers.RepeatedCompositeFieldContainer[EventLog.Count]
    gaps: _containers.RepeatedCompositeFieldContainer[EventLog.Gap]
    hold_out: EventLog.HoldOut
    in_export: bool
    def __init__(self, time: _Optional[str] = ..., time_unit: _Optional[_Union[EventLog.TimeUnit, str]] = ..., order_by: _Optional[str] = ..., delay_seconds: _Optional[float] = ..., histories: _Optional[_Iterable[_Union[EventLog.History, _Mapping]]] = ..., counts: _Optional[_Iterable[_Union[EventLog.Count, _Mapping]]] = ..., gaps: _Optional[_Iterable[_Union[EventLog.Gap, _Mapping]]] = ..., hold_out: _Optional[_Union[EventLog.HoldOut, _Mapping]] = ..., in_export: bool = ...) -> None: ...
