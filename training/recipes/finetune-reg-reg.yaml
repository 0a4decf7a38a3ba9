# Wu (2023), Table 5.3. Reg → Reg, which fine-tunes the expander too.
start_from: pretrain-reg
data: labeled
positives: labels
loss: vicreg
vicreg_weights: [25, 25, 1]
expander_size: 512
epochs: 150
batch_size: 128
learning_rate: 1.0e-5
warmup_steps: 2000
weight_decay: 0.1
compile: true
validate_every: 2000
log_every: 50
