# run.py copies this beside the weights and the table that it writes, and lists the classes.
version: 1
system:
  name: ResNet-50 on ImageNet-A
  purpose: Names the object in a photo, among ImageNet-A's classes
model:
  kind: torchvision
  name: resnet50.IMAGENET1K_V1
  weights: model.safetensors   # the published weights, with the other 800 outputs removed
data:
  audit: images.csv
  provenance:
    source: ImageNet-A (Hendrycks, Zhao, Basart, Steinhardt and Song, 2021), and any ImageNet validation images given
    labelling: The data sets' own labels
focus: [crayfish, rhinoceros beetle, walking stick, cockroach]   # walking stick: the stick insect
naming: {k: 10, f_min: 0.15, t_sim: 0.2, null_draws: 0}   # the paper's fixed threshold
policy: default
