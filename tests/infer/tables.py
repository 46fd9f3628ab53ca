import csv
import io

ROWS = range(200)


def table(rows=ROWS, separator=",", header=True, **columns):
    """Delimited text. Each column is a function of the row's number, and `y` is 0 or 1 unless it is given."""
    columns = {"y": lambda row: row % 2} | columns
    text = io.StringIO()
    lines = [list(columns)] * header + [[cell(row) for cell in columns.values()] for row in rows]
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(lines)
    return text.getvalue()


def cycle(*values):
    return lambda row: values[row % len(values)]


def last(usual, odd, at=ROWS[-1]):
    return lambda row: odd if row == at else usual(row)
