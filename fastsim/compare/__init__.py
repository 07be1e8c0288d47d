"""Measures between stores, and of a store's neighbourhoods."""
