# Wu (2023), Table 5.2. CL: triplet loss, from scratch on the labels.
model: {network: thesis, dropout: 0.1}
data: labeled
positives: labels
loss: triplet
margin: 1
epochs: 400
batch_size: 128
learning_rate: 1.0e-4
warmup_steps: 2000
weight_decay: 0.1
compile: true
validate_every: 2000
log_every: 50
