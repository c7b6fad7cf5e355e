"""Can we move from this toolchain to that one?"""
