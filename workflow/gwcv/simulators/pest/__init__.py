"""Run any model through PEST's templates and instructions."""
