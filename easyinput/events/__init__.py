"""`prepare`: an event log with the histories, counts and gaps that each row could have known."""
