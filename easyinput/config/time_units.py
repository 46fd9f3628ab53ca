"""The units that times are counted in."""

from easyinput.protos.event_log_pb2 import EventLog

DAY = 86_400
"""In seconds."""
MICROSECONDS = 10**6
NANOSECONDS = 10**9
"""In a second."""

TICKS_OF_ARROW = {"s": 1, "ms": 10**3, "us": MICROSECONDS, "ns": NANOSECONDS}
"""In a second, for each unit of a timestamp."""

TICKS_A_SECOND = {
    EventLog.SECONDS: 1,
    EventLog.MILLISECONDS: 10**3,
    EventLog.MICROSECONDS: MICROSECONDS,
    EventLog.NANOSECONDS: NANOSECONDS,
}


def unit_name(ticks_a_second: int) -> str:
    """As `event_log.time_unit` spells it."""
    [unit] = [unit for unit, ticks in TICKS_A_SECOND.items() if ticks == ticks_a_second]
    return EventLog.TimeUnit.Name(unit)
