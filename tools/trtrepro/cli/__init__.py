"""One module for each command. They import their work lazily, so that `--help` stays quick."""
