"""The parts that `Compactor` wires together. They join the decisions of `memory` to the summarisers and the store.

chronicle   one chat being followed, and its prompt
retelling   the same chat told whole, for a summary or an export
drafts      the text of each block of memory
scribe      notes and arcs, from the cache or either summariser
dispatcher  a model's requests: parallel, and paid for once
ledger      what one call made and used, for the chat's manifest
editor      pins and corrections for one chat; `editbook` stores everyone's
"""
