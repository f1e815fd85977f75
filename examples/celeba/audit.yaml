# run.py copies this beside the tracker's folder, with the data set's place filled in.
# It adds identity_CelebA.txt as the unit, where that file is present.
version: 1
system:
  name: Hair colour classifier on CelebA
  purpose: Says whether a person in a portrait has blond hair
model:
  kind: torchvision
  name: resnet18.IMAGENET1K_V1
  checkpoints: t-star
  classes: [not blond, blond]
  preprocessing: {resize: 224, size: 224, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
training: {epochs: 10, batch_size: 256, learning_rate: 0.0001, optimizer: sgd}
data:
  audit: list_attr_celeba.txt
  images: img_align_celeba
  join: [list_eval_partition.txt]
  columns: {label: Blond_Hair}
  values: {Blond_Hair: {-1: not blond, 1: blond}, Male: {-1: female, 1: male}}
  split: {column: list_eval_partition, audit: 1, train: 0}   # the test images (2) shape no keyword
  attributes: [Male]
  provenance:
    source: CelebA (Liu, Luo, Wang and Tang, 2015)
    labelling: CelebA's own attributes. Male is as its labellers perceived it
    used_for_tuning: false
naming: {k: 10, f_min: 0.15, t_sim: 0.2, null_draws: 0}   # the paper's fixed threshold
policy: people
