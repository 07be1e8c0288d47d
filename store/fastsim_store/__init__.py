"""The store file: converting to it, reading it and checking it. Import it through fastsim."""

__version__ = "0.2.0"
