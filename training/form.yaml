# The recipe of src/motivic/layers/form/weights.npz, for training/fit_form.py.
seed: 0
arrangements: {songs: 1, sonatas: 6, tunes: 1}  # of each piece, beside the piece itself
pieces_per_epoch: {songs: 600, sonatas: 20, tunes: 300}
width: 48
pair_width: 24
span_width: 16
letter_width: 48
dropout: 0.2
epochs: 12
batch_bars: 1000
learning_rate: 0.004
weight_decay: 0.3
letter_steps: 2500
noise: 0.7
sonata_steps: 300
sonata_penalty: 25
