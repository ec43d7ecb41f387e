"""PESTPP-IES as a calibrator. It works out each step, and gwcv makes the model runs.

gwcv's runs are cached, limited in time and spread over its cores or cluster. PEST++ could run them
side by side only by opening a port to the whole network.
"""



from gwcv.calibrators.ensemble.smoother import EnsembleCalibrator

PROGRAM, CASE = "pestpp-ies", "case"


class IesCalibrator(EnsembleCalibrator):
    """An ensemble calibrator that keeps PESTPP-IES's record of each step under pest/."""

    name = "pestpp-ies"
    programs = (PROGRAM,)
