"""The science: arrays and tables in and out."""
