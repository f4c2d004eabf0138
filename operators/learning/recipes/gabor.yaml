# A small classic HMAX: Gabor V1 and imprinted V2 over two scale bands. Only the classifier learns
# from the labels.
object_size: 24
bands: 2
first: &hierarchy
  layers:
    - {cells: 8, size: 7, stride: 2, pool: 2, response: absolute, start: gabor, tuned: false}
    - {cells: 64, size: 3, pool: 2, response: distance, start: imprinted, tuned: false}
    - {cells: 64, size: 3}
    - {cells: 32, size: 3}
  crop: 64
  batch: 16
  steps: 800
second:
  <<: *hierarchy
  crop: 48
