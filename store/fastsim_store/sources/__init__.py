"""Readers of input formats. Each yields blocks of words and vectors; `opening` picks one."""
