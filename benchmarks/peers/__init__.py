"""What shardtts is measured against. Each is given its best settings."""
