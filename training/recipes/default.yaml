# The bundled encoder. Bars close together in a song mostly share their figure, and labels say so for sure.
model: {network: spectral}
data: songs
tracks: [PIANO, MELODY, BRIDGE]
every_beat: true
other_bar_lengths: [3, 2, 3, 6]
min_notes: 2
max_notes: 36
positives: nearby
bars_apart: 2
label_weight: 16
augment: true
vary_dynamics: true
loss: contrastive
temperature: 0.07
steps: 2000
batch_size: 256
learning_rate: 5.0e-3
warmup_steps: 50
weight_decay: 0.05
validate_every: 500
