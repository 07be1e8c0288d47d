"""Guards against the ways in which scores mislead (Faruqui et al., 2016)."""
