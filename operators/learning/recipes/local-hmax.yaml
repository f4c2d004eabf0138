# The thesis's model: C2 pooled in windows makes a map, whose blobs get a second look, on the same
# C1, with a larger dictionary. Its objects were twice as large, and so were its step and Gaussian.
# Patches reach well beyond their centres, so a window of an object's full size would blur the map.
object_size: 64
first:
  v1: {bands: 4, edges: mirrored}
  v2: {prototypes: 256, sizes: [4, 8]}
  step: 8
  percentiles: [60]
  smoothing: 4
  window_scale: 0.45
  core: 0.35
  least: 0.1
second:
  v2: {prototypes: 768, sizes: [4, 8, 12]}
