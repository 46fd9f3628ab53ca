"""Times in every form and unit, and the order among events of one time."""

import datetime

import pyarrow as pa
import pytest

from tests.events.logs import column, prepared, refusal
from tests.support import write_file

pytestmark = pytest.mark.one_release

START = 1_700_000_000
SECONDS = [START, START + 10, START + 11, START + 21]
DATES = [datetime.datetime.fromtimestamp(second, datetime.timezone.utc) for second in SECONDS]
LOG = """time: "ts" counts { name: "n" by: "user" window_seconds: 10 } gaps { name: "gap" by: "user" }"""
ORDERED = 'time: "ts" order_by: "step" histories { name: "h" by: "user" of: "id" }'


def write_times(folder, times):
    write_file(folder / "log", "user,ts\n" + "".join(f"a,{time}\n" for time in times))


@pytest.mark.parametrize(
    ("kind", "times"),
    [
        *(("INT64", [second * 10**digits for second in SECONDS]) for digits in (0, 3, 6, 9)),
        ("FLOAT", [second + 0.5 for second in SECONDS]),
        ("STRING", [second * 1000 for second in SECONDS]),
        ("STRING", [date.isoformat() for date in DATES]),
        ("INT64", pa.array(DATES, pa.timestamp("ms"))),
        ("STRING", pa.array(DATES, pa.timestamp("ns", "Asia/Tokyo"))),
    ],
)
def test_windows_are_in_seconds_whatever_form_the_times_have(tmp_path, kind, times):
    options = "with_header: true"
    if isinstance(times, list):
        write_times(tmp_path, times[::-1])
    else:
        options = "input_type: ParquetInput"
        write_file(tmp_path / "log", {"parquet": {"user": ["a"] * 4, "ts": times}})
    config = prepared(tmp_path, f"user:STRING ts:{kind}", LOG, options=options)
    assert column(config, "n") == [0, 1, 1, 1]
    assert column(config, "gap") == [None, 10, 1, 10]


def test_a_stated_unit_holds_for_small_numbers_and_spans_are_exact(tmp_path):
    write_times(tmp_path, [0, 300, 301, 600, 601])
    log = """time: "ts" time_unit: MILLISECONDS delay_seconds: 0.3
        counts { name: "n" by: "user" window_seconds: 0.3 }"""
    assert column(prepared(tmp_path, "user:STRING ts:INT64", log), "n") == [0, 0, 1, 1, 1]


def test_a_history_of_dates_holds_their_seconds(tmp_path):
    write_times(tmp_path, [date.isoformat() for date in DATES])
    options = 'with_header: true input_fields { input_name: "ts" iso_time: true }'
    log = 'time: "ts" histories { name: "h" by: "user" of: "ts" last: 2 }'
    assert column(prepared(tmp_path, "user:STRING", log, options=options), "h_ts")[-1] == SECONDS[1:3]


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        ([START, "", START], "", 'log:3: field "ts": the event has no time'),
        ([START, START, START * 1000], "", 'log:4: field "ts": 1700000000000 is no time in seconds'),
        ([20240301, 20240229], "", "holds the digits of dates, such as 20240301"),
        ([START, "noon"], "", 'log:3: field "ts": "noon" is not'),
        (
            [START, ""],
            'derived_fields { name: "t" expression: "ts // 2" }',
            'log:3: field "ts": the event has no time',
        ),
    ],
)
def test_a_time_that_would_misplace_its_event_is_an_error(tmp_path, capsys, times, options, message):
    write_times(tmp_path, times)
    log = LOG.replace('"ts"', '"t"') if options else LOG
    fields = "user:STRING ts:INT64" + "=0" * (not options)
    assert message in refusal(tmp_path, capsys, fields, log, options=f"with_header: true {options}")


def test_skipped_rows_are_counted_and_are_in_no_history(tmp_path, capsys):
    write_times(tmp_path, [1, "", 5])
    options = "with_header: true bad_rows { action: SKIP }"
    assert column(prepared(tmp_path, "user:STRING ts:INT64", LOG, options=options), "n") == [0, 1]
    assert "Skipped 1 of 3 rows (missing time: 1)" in capsys.readouterr().err


@pytest.mark.parametrize("steps", [("10", "9", "9"), ("b", "a", "a"), ("1.5", "1.25", "1.25")])
def test_order_by_settles_ties_and_the_rest_are_counted(tmp_path, capsys, steps):
    rows = "".join(f"a,{number},7,{step}\n" for number, step in enumerate(steps))
    write_file(tmp_path / "log", f"user,id,ts,step\n{rows}b,3,7,{steps[0]}\n")
    config = prepared(tmp_path, "user:STRING id:INT32 ts:INT64 step:STRING", ORDERED)
    assert column(config, "id") == [1, 2, 0, 3]
    assert column(config, "h_id") == [[], [], [1, 2], []]
    assert "Ties: 2 events (50.0%) have the user, ts and step of another" in capsys.readouterr().out


def test_an_event_without_its_order_is_a_bad_row(tmp_path, capsys):
    write_file(tmp_path / "log", "user,id,ts,step\na,0,7,1\na,1,7,\n")
    message = refusal(tmp_path, capsys, "user:STRING id:INT32 ts:INT64 step:INT64", ORDERED)
    assert 'log:3: field "step": the event has no order_by' in message


FINE = [START * 10**9 + offset for offset in (500_000_001, 0, 500_000_000, 500_000_001, 1_500_000_001)]
FINE_TEXTS = [
    f"2023-11-14T22:13:{time}Z" for time in ("20.500000001", "20", "20.5", "20,500000001", "21.500000001")
]


@pytest.mark.parametrize(
    ("kind", "times"),
    [
        ("INT64", pa.array(FINE, pa.timestamp("ns"))),
        ("DOUBLE", pa.array(FINE, pa.timestamp("ns", "Asia/Tokyo"))),
        ("STRING", FINE_TEXTS),
    ],
)
class TestFractions:
    """Dates count to the nanosecond, whatever their field is declared."""

    def prepared(self, folder, kind, times, log):
        write_file(
            folder / "log", {"parquet": {"user": ["a"] * 5, "id": range(5), "day": [1] * 5, "ts": times}}
        )
        log += ' histories { name: "h" by: "user" of: "id" }'
        fields = f"user:STRING id:INT32 day:INT32 ts:{kind}"
        config = prepared(folder, fields, log, options="input_type: ParquetInput")
        assert column(config, "h_id") == [[], [1], [1, 2], [1, 2], [1, 2, 0, 3]]
        return config

    def test_as_the_time(self, tmp_path, kind, times):
        config = self.prepared(tmp_path, kind, times, LOG.replace("10", "1"))
        assert column(config, "n") == [0, 1, 2, 2, 2]
        assert column(config, "gap") == [None, 0.5, 1e-9, 1e-9, 1]

    def test_as_the_order(self, tmp_path, kind, times):
        self.prepared(tmp_path, kind, times, 'time: "day" order_by: "ts"')


def test_a_date_that_nanoseconds_cannot_count_is_a_bad_row(tmp_path, capsys):
    write_times(tmp_path, ["2024-03-01", "9999-12-31"])
    message = refusal(tmp_path, capsys, "user:STRING ts:STRING", LOG)
    assert 'log:3: field "ts": the date is not between 1678 and 2262' in message
