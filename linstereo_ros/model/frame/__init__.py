"""The steps of a frame before and after the network, as tensor code that any back end compiles."""
