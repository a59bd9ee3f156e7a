"""What surrounds a request: its betas and binding, its error handling, and gateways."""
