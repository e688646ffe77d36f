"""The command line. A command is a module with an `Options` model and a `run` function."""
