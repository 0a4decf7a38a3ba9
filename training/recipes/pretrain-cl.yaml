# Wu (2023), Tables 4.1 and 5.1. CL: triplet loss, on the synthetic views.
model: {network: thesis, dropout: 0.1}
data: synthetic
positives: labels
loss: triplet
margin: 1
epochs: 15
batch_size: 128
learning_rate: 1.0e-4
warmup_steps: 2000
weight_decay: 0.1
compile: true
validate_every: 5000
log_every: 50
