# Wu (2023), Table 5.3. Reg → CL, its best model.
start_from: pretrain-reg
data: labeled
positives: labels
loss: triplet
margin: 1
epochs: 500
batch_size: 128
learning_rate: 1.0e-5
warmup_steps: 2000
weight_decay: 0.1
compile: true
validate_every: 2000
log_every: 50
