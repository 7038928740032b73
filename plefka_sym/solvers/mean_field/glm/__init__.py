"""The mean-field methods on a GLM, whose channel is a hidden layer of negative variance."""
