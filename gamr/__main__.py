"""Entry point of ``python -m gamr``."""

from gamr.cli.main import main

if __name__ == "__main__":
    main(prog_name="gamr")
