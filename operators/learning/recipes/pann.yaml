# Brumby's model: Hebbian V1 and V2, and an SVM on the local maximum of C2. The second pass takes
# the global maximum, which is also how it classifies whole pictures.
object_size: 28
first:
  v1: {cells: 128, size: 5, start: hebbian}
  v2: &v2 {cells: 256, size: 3, start: hebbian, patches: 30000}
  step: 4
  smoothing: 1
second:
  v2: *v2
  size: 96
