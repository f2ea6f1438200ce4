# The default for maml_proto: the paper's five settings, with inner steps and ρ added.
# Test-time steps and the batch take only their cheap values, so that two cores can afford it.
train.lr: [3.0e-5, 1.0e-5, 1.0e-4]
learner.detector_steps: [3, 5]
learner.support_lambda: [5.0, 0.0, 1.0, 2.0, 10.0]
learner.threshold: [2.5, 1.0, 5.0]
train.batch: [4, 2]
learner.inner_steps: [2, 1, 3]
episode.train_rho: [3.0, 2.0, 4.0]

episode.train_sampler: soft
# Soft episodes hold entities of other types. As background they would teach the detector to miss.
episode.train_mask_others: true
