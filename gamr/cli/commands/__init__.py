"""One module for each subcommand of ``gamr``."""
