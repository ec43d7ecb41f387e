"""The report: an HTML page with its figures and tables, made from a results folder alone.

`page` puts the parts in order. `sections` writes the sentences and tables, and `drawing` draws
the figures. The other modules format the values, variables and times that both of those show.
"""
