"""What release cecd72c wrote and offered, held against today's code through the public surface alone."""
