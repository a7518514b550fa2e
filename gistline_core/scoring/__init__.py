"""Scores with intervals, and the gate. Statistics are taken row by row, so resampling is cheap."""
