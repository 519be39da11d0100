"""From spans, which arrive in any order and any number of files, to traces."""
