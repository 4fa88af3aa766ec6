"""What `mixplan init` proposes for each column of a file."""
