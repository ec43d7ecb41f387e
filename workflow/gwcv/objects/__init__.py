"""Turn what users hold in Python into a study, by writing each object as the file it stands for."""
