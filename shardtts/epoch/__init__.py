"""Which rows make which batch. It needs NumPy alone, and touches no file."""
