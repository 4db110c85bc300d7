"""The ray caster's kernels.

A picture is drawn in tiles of 8×8 pixels. Every step is a branch-free loop over a tile's 64 lanes, in single
precision, which the compiler turns into SIMD instructions. Read in this order: `records`, `staging`, `frame`.
Only the search for a ray's triangle goes lane by lane: see `mesh_records`, `grids`, `triangles` and `facets`.
"""
