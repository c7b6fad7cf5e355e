"""Cases on disk, the matrix of cells, and results files."""
