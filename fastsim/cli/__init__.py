"""The fastsim command: parse, call the public function, print."""
