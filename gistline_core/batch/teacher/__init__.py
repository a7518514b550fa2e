"""A teacher's summaries for the rows that have none: for a table, or for the splits of a training."""
