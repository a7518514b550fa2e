"""Metrics, their intervals and paired tests. Statistics are taken row by row, so resampling is cheap."""
