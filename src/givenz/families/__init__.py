"""One family per response type, shared by the test and the effects.

A family works on plain arrays. `dataset.response.select_family` is the one dispatcher.
"""
