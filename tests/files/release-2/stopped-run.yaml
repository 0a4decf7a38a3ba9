data: labeled
steps: 4
batch_size: 8
precision: float32
log_every: 2
checkpoint_seconds: 0
trackers: []
onnx: false
