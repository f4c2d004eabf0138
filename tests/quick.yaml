# The tuned recipe, small and brief enough for tests.
object_size: 24
first:
  layers:
    - {cells: 16, size: 6, stride: 2, pool: 2, response: normalised, start: hebbian}
    - {cells: 32, size: 3, pool: 2, response: normalised, start: hebbian}
    - {cells: 32, size: 3}
    - {cells: 32, size: 3}
  crop: 56
  batch: 16
  steps: 400
second:
  layers:
    - {cells: 16, size: 4, stride: 2, pool: 2, response: normalised, start: hebbian}
    - {cells: 32, size: 3, pool: 2, response: normalised, start: hebbian}
    - {cells: 32, size: 3}
    - {cells: 32, size: 3}
  crop: 48
  batch: 16
  steps: 400
