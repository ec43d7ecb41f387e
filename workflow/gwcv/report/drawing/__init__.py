"""The report's figures. Nothing here imports `sections`.

A caption is written beside the code that draws its figure, because it explains the marks.
"""
