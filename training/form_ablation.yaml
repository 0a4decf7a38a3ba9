# A shorter form.yaml, without arrangements, for measuring what each kind of evidence adds.
seed: 0
arrangements: {songs: 0, sonatas: 0, tunes: 0}
pieces_per_epoch: {songs: 300, sonatas: 8, tunes: 150}
epochs: 12
batch_bars: 800
width: 48
pair_width: 24
span_width: 16
dropout: 0.2
noise: 0.7
learning_rate: 0.004
weight_decay: 0.3
sonata_steps: 150
sonata_penalty: 25
letter_width: 48
letter_steps: 1200
