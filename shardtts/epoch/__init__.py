"""Which rows make which batch. It works on arrays, and touches no file."""
