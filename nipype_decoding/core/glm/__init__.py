"""First-level models: from events and time series to patterns."""
