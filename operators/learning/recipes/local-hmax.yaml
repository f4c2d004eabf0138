# The thesis's model: C2 pooled in windows makes a map, whose blobs get a second look, on the same
# C1, with a larger dictionary. Its objects were twice as large, and so were its step and Gaussian.
object_size: 64
first:
  v1: {bands: 4, edges: mirrored}
  v2: {prototypes: 256, sizes: [4, 8]}
  step: 8
  percentiles: [60]
  smoothing: 4
  least: 0.3
second:
  v2: {prototypes: 768, sizes: [4, 8, 12]}
