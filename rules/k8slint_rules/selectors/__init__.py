"""Selectors that match too much or too little."""
