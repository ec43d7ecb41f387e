"""Read and patch the text and binary files that all the programs share."""
