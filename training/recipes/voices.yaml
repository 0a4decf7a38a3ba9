# How note is linked to note. It needs the data sets pop909 and openscore. Train patterns.yaml again after it.
task: voices
excerpts: {pop909: 350, lieder: 150, quartets: 80}
notes: [300, 900]
cost_of_a_lost_link: 100
steps: 3000
batch_size: 8192
learning_rate: 0.03
weight_decay: 0
precision: float32
validate_every: 3000
