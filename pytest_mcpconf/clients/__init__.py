"""Testing a client: the harness launches it once for each scenario, and plays the server."""
