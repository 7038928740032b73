"""``python -m plefka_sym`` is the ``plefka`` command."""

from plefka_sym.cli import main

if __name__ == "__main__":
    main(prog_name="plefka")
