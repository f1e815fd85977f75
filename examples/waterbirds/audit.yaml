# run.py copies this beside the tracker's folder, with the data set's place filled in.
version: 1
system:
  name: Bird classifier on Waterbirds
  purpose: Tells waterbirds from landbirds
model:
  kind: torchvision
  name: resnet50.IMAGENET1K_V1
  checkpoints: t-star
  classes: [landbird, waterbird]
  preprocessing: {resize: [256, 256], size: 224, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
training: {epochs: 10, batch_size: 128, learning_rate: 0.001, optimizer: sgd}
data:
  audit: metadata.csv
  columns: {path: img_filename, label: "y"}
  values: {"y": {0: landbird, 1: waterbird}, place: {0: land, 1: water}}
  split: {column: split, audit: 1, train: 0}   # the test images (2) shape no keyword
  attributes: [place]
  provenance:
    source: Waterbirds (Sagawa, Koh, Hashimoto and Liang, 2020), made from CUB-200-2011 and Places
    labelling: Species from CUB-200-2011; backgrounds known from how the pictures were made
    used_for_tuning: false
naming: {k: 10, f_min: 0.15, t_sim: 0.2, null_draws: 0}   # the paper's fixed threshold
policy: default
