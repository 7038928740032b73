"""Parallel tempering, with an error from independent runs.

A *replica* is one Markov chain. A *rung* is a copy of the model whose couplings are scaled by t:
at t = 0 the sites are independent, and the *target* rung, at t = 1, is the model itself. A *ladder*
has a replica on each rung. Neighbours exchange their configurations, so a replica that is stuck in
one state can climb to a hot rung, forget it, and come back in another.

A *sweep* draws each site once, from its law given the others. A *round* sweeps the rungs and then
offers the exchanges. A *jump* changes many sites at once, to pass straight between two known
states. Several ladders run independently, and their spread gives the error.
"""
