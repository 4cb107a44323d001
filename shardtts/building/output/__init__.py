"""What a build writes besides tars: tables and rejects, and the place that they go to."""
