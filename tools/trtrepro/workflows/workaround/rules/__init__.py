"""Each rule looks at one node, and gives the tensors that replace its outputs, or None to leave it."""
