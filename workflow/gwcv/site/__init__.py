"""The sites: every kind of model that gwcv can study, behind one protocol."""
