"""The loop terms of a trained model.

A new one is a module here with `terms(energy, weight)`, and a field of the module's name in
`pose_core.settings.LoopWeights`. Give it the default 0, or saved models would change.
"""
