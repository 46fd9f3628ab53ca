"""`easyinput init`: from one look at the files to a first config."""
