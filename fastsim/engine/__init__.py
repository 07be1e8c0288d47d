"""The memory plan, the scan over a store, threads and sorting on disk."""
