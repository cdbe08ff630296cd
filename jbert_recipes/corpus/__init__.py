"""Files in, documents out: readers, dataset scripts, splits and dataset folders."""
