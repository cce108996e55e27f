"""A scripted model behind the APIs that the clients speak."""
