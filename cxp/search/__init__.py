"""The index, the vectors and the ranking. All of it is a cache of the pools."""
