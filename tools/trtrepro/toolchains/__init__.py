"""Finding and installing toolchains, and finding GPUs."""
