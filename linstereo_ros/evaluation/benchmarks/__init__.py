"""Speed and memory: of the matcher, of the node, and of the updaters."""
