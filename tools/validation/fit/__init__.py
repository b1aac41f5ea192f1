"""The subcommands that fit the weights of the tree and of novelty."""
