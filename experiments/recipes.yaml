# A recipe <data>/<method> is `common`, then a data part, then a method part.
# paper/<data>/<method> adds `paper.common`, then paper's data part, then paper's method part.
# An add-on goes on top of any recipe, as in: --config folder/wgan_ts --config large

common:
  trainer:
    default_root_dir: runs
    devices: 1  # the defaults are tuned for one batch of this size
    max_steps: 8000
    max_epochs: -1
    val_check_interval: 1000
    check_val_every_n_epoch: null
    num_sanity_val_steps: 0
    limit_val_batches: 1  # the callbacks read the held-out data themselves, once
    enable_model_summary: false

data:
  gaussians:
    data: {class_path: lightning_wgants.datamodules.GaussiansDataModule}
    trainer: {max_steps: 3000}
  digits:
    data: {class_path: lightning_wgants.datamodules.DigitsDataModule}
  mnist:
    data: {class_path: lightning_wgants.datamodules.MNISTDataModule}
  fashion_mnist:
    data: {class_path: lightning_wgants.datamodules.FashionMNISTDataModule}
  cifar10:
    data: {class_path: lightning_wgants.datamodules.CIFAR10DataModule}
    trainer: {max_steps: 20000}
  lsun:
    data: {class_path: lightning_wgants.datamodules.LSUNDataModule}
    trainer: {max_steps: 50000}
  folder:
    data: {class_path: lightning_wgants.datamodules.ImageFolderDataModule}
  array:
    data: {class_path: lightning_wgants.datamodules.ArrayDataModule}
  table:
    data: {class_path: lightning_wgants.datamodules.TableDataModule}
    trainer: {max_steps: 6000, val_check_interval: 2000}
    pictures: {every_n_steps: 3000}

methods:
  wgan_ts:
    model: {class_path: lightning_wgants.WGANTS}
  wgan_qc:
    model: {class_path: lightning_wgants.WGANQC}
  wgan:
    model: {class_path: lightning_wgants.WGAN}
  wgan_gp:
    model: {class_path: lightning_wgants.WGANGP}
  fisher:
    model: {class_path: lightning_wgants.FisherGAN}
  sn:
    model: {class_path: lightning_wgants.SNWGAN}
  rpgan:
    model: {class_path: lightning_wgants.RpGAN}

add_ons:
  large:
    model:
      init_args: {architecture: resnet, width: 64, latent_shape: [128], learning_rate: 0.002, ema: 0.999}
    data:
      init_args: {batch_size: 64}
    trainer: {max_steps: 100000, val_check_interval: 5000}
    pictures: {every_n_steps: 2500}

paper:
  common:
    model:
      init_args:
        architecture: dcgan
        width: 64
        latent_shape: [100]
        init_std: 0.02
        optimizer: adam
        decay_fraction: 0.0
        ema: 0.0
        augment: false
        backbone: none
    data:
      init_args: {image_size: 64, batch_size: 64}
    trainer: {max_steps: 100000, val_check_interval: 5000}
    scores: {extractor: inception, count: 10000}
  data:
    mnist: {}
    cifar10: {}
    lsun: {}
  methods:
    wgan_ts:
      model:
        init_args:
          learning_rate: 0.0001
          critic_rate_ratio: 1.0
          betas: [0.5, 0.999]
          cost: l1
          normalize_cost: false
          regression_steps: 5
          offset_weight: 1.0
          weight_scaling: true
          penalty: 0.0
    wgan_qc:
      model:
        init_args: {learning_rate: 0.0001, critic_rate_ratio: 1.0, betas: [0.5, 0.999], penalty: 0.1}
    wgan:
      model:
        init_args:
          optimizer: rmsprop
          learning_rate: 0.00005
          critic_rate_ratio: 1.0
          critic_steps: 5
          burst_steps: 100
          clip: 0.01
    wgan_gp:
      model:
        init_args:
          learning_rate: 0.0001
          critic_rate_ratio: 1.0
          betas: [0.5, 0.9]
          critic_steps: 5
          penalty: 10.0
          penalty_interval: 1
    fisher:
      model:
        init_args:
          {learning_rate: 0.0002, critic_rate_ratio: 1.0, betas: [0.5, 0.999], critic_steps: 2, rho: 0.000001}
    sn:
      model:
        init_args: {learning_rate: 0.0002, critic_rate_ratio: 1.0, betas: [0.0, 0.9], critic_steps: 5}
