"""Scoring stores on human judgements, and saying how far the scores can be trusted."""
