"""The parts that `Compactor` wires together: they join the decisions of `memory` to summarisers and the store."""
