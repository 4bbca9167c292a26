"""The same training and ranking, with the events in shards on a Dask cluster."""
