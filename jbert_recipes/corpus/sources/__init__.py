"""Finding a corpus: a path, a dataset script, a download or a dataset on the Hub."""
