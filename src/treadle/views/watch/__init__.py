"""`treadle watch` on a terminal: a full-screen view, in the terminal's own colours."""
