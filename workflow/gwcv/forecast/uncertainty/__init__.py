"""The forecast's bands and answers, the parameters' sloppiness, and the worth of data."""
