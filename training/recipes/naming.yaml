# The bundled model that names a form. Train it with MOTIVIC_HARMONY=open, after the form's network.
task: naming
real: {pop909-phrases: 150, tune-strains: 60, chorale-phrases: 20}
assembled:
  rondo: 70
  ternary: 60
  strains: 30
  variations: 50
  ground bass: 30
  AABA: 30
  strophic: 20
  binary: 20
  twelve-bar blues: 15
  fugue: 40
  none: 200
penalty: 0.0003
steps: 600
batch_size: 512
learning_rate: 0.05
weight_decay: 0
precision: float32
validate_every: 600
