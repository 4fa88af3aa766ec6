"""Settings, tables and migrations: the shapes that everything else agrees on."""
