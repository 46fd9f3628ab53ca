"""`init` for an event log: its time, what earlier events give each row, and whose each column is."""
