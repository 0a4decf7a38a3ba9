# The recipe of src/motivic/layers/form/weights.npz, for training/fit_form.py.
seed: 0
arrangements: {songs: 2, sonatas: 8, tunes: 1}  # of each piece, beside the piece itself

# The network that scores spans
pieces_per_epoch: {songs: 600, sonatas: 20, tunes: 400}
epochs: 20
batch_bars: 800
width: 48  # hidden units for each barline
pair_width: 24  # for each of its partners
span_width: 16  # for each span
dropout: 0.2
noise: 0.7  # on each barline's features, in standard deviations
learning_rate: 0.004
weight_decay: 0.3

# The linear scores for music like the sonatas
sonata_steps: 400
sonata_penalty: 25

# The network that gives letters
letter_width: 48
letter_steps: 2500
