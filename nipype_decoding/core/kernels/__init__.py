"""Compiled inner loops. They release the GIL, so the engine can run them on threads."""
