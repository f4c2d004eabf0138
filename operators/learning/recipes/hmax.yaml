# Serre's standard model. From folders of classes it learns to classify whole pictures. From boxes
# it learns to find objects: a small dictionary says where to look, and the full model decides.
object_size: 64
first:
  v1: {bands: 8, edges: mirrored}
  v2: {prototypes: 128, sizes: [4, 8]}
  step: 8
  smoothing: 4
  window_scale: 0.45
  core: 0.35
  least: 0.1
second:
  v1: {bands: 8}
  v2: {prototypes: 1024, sizes: [4, 8, 12, 16]}
  size: 160
