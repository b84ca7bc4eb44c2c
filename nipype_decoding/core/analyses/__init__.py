"""Analyses: patterns x neighborhoods x splits -> patterns."""
