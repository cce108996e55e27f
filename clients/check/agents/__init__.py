"""How to set up and instruct each client."""
