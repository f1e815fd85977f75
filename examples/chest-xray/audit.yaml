# run.py adds the labels and their thresholds, and copies this beside the weights and the tables.
version: 1
system:
  name: Findings on chest X-rays
  purpose: An example only. It flags findings on a frontal chest X-ray, and is no medical device.
model:
  kind: timm
  name: resnet18.a1_in1k
  weights: model.safetensors
  task: multi-label
data:
  audit: audit.csv
  train: train.csv
  columns: {label: findings}
  subject: a chest X-ray
  unit: patient
  attributes: [sex]
  provenance:
    used_for_tuning: false
policy: default
