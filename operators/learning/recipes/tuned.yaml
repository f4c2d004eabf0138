# Hebbian V1 and V2, after which the labels tune every layer.
object_size: 28
first:
  layers:
    - {cells: 32, size: 6, stride: 2, pool: 2, response: normalised, start: hebbian}
    - {cells: 64, size: 3, pool: 2, response: normalised, start: hebbian}
    - {cells: 64, size: 3}
    - {cells: 64, size: 3}
  crop: 72
  batch: 16
  steps: 2800
second:
  layers:
    - {cells: 32, size: 4, stride: 2, response: normalised, start: hebbian}
    - {cells: 32, size: 3, pool: 2, response: normalised, start: hebbian}
    - {cells: 64, size: 3, pool: 2}
    - {cells: 96, size: 3}
    - {cells: 96, size: 3}
  crop: 48
  batch: 16
  steps: 3200
