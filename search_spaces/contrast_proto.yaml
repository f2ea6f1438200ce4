# The default for contrast_proto. Its background threshold is a multiple of each task's radius.
train.lr: [2.0e-4, 5.0e-5, 1.0e-4, 4.0e-4]
learner.threshold_factor: [1.5, 0.75, 1.0, 2.5, 5.0]
learner.shrinkage: [0.5, 0.1, 0.9]
episode.train_rho: [3.0, 1.0, 2.0, 4.0]

episode.train_sampler: soft
