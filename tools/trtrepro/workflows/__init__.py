"""Jobs made of several builds: record, gate, bisect, reduce, workaround, bundle."""
