# The default for protonet and protonet_eod, which have no inner loop and no threshold.
train.lr: [2.0e-4, 5.0e-5, 1.0e-4, 4.0e-4]
episode.train_rho: [3.0, 1.0, 2.0, 4.0]

episode.train_sampler: soft
