"""The book's own corpora."""
