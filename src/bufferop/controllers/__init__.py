"""The controllers. None imports another: they meet in the cache and in `shared`."""
