"""`motivic open`: the report in a browser, with Python behind it to save corrections and to follow ideas."""
