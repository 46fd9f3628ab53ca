"""`easyinput fit`: requests say what to fit, one pass measures it, and the results go into the config."""
