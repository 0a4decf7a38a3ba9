# Checks an installation in seconds. It learns little.
model: {network: thesis, hidden_size: 32, num_hidden_layers: 1, num_attention_heads: 2, intermediate_size: 64, dropout: 0.0}
data: labeled
positives: labels
augment: true
loss: vicreg
expander_size: 64
steps: 20
batch_size: 32
learning_rate: 1.0e-3
warmup_steps: 2
precision: float32
log_every: 5
validate_every: 10
onnx: false
