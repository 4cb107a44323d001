"""Where a job's shards are built: on this machine, on Dask, or in a job array."""
