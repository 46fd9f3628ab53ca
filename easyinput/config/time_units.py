"""The units that times are counted in."""

from easyinput.protos.event_log_pb2 import EventLog

DAY = 86_400
"""In seconds."""

TICKS_A_SECOND = {
    EventLog.SECONDS: 1,
    EventLog.MILLISECONDS: 10**3,
    EventLog.MICROSECONDS: 10**6,
    EventLog.NANOSECONDS: 10**9,
}


def unit_name(ticks_a_second: int) -> str:
    """As `event_log.time_unit` spells it."""
    [unit] = [unit for unit, ticks in TICKS_A_SECOND.items() if ticks == ticks_a_second]
    return EventLog.TimeUnit.Name(unit)
