# run.py copies this beside the weights and the two tables that it writes.
version: 1
system:
  name: Action recognition on BAR
  purpose: Names the action in a photo
model:
  kind: timm
  name: resnet18.a1_in1k
  weights: model.safetensors
data:
  audit: test.csv
  train: train.csv
  provenance:
    source: Biased Action Recognition, github.com/alinlab/BAR
    labelling: Collected and labelled by Nam, Cha, Ahn, Lee and Shin (Learning from Failure, 2020)
    used_for_tuning: false
policy: default
