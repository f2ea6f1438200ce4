# The grid of Ma et al. 2022, appendix A.3, for maml_proto: 450 points.
# The first value of each list is the authors' choice on Few-NERD INTER, and is tried first.
train.lr: [3.0e-5, 1.0e-5, 1.0e-4]
learner.detector_steps: [3, 5, 10, 20, 30]
learner.support_lambda: [5.0, 0.0, 1.0, 2.0, 10.0]
learner.threshold: [2.5, 1.0, 5.0]
train.batch: [32, 16]
