"""Figures, methods text and HTML."""
